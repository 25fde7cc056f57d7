package raftfsm

import (
	"fmt"
	"time"
)

// MaxOrders is how many tenants may be in quarantine by hand.
const MaxOrders = 256

// Order keeps a tenant in quarantine on every node, until it is released or deleted.
type Order struct {
	// Tenant is the one that is held.
	Tenant string `json:"tenant"`
	// Reason is the operator's.
	Reason string `json:"reason,omitempty"`
	// Author is who gave the order.
	Author string `json:"author,omitempty"`
	// Since is when.
	Since time.Time `json:"since"`
}

// Ruling says that a tenant enters or leaves quarantine.
type Ruling struct {
	// Node is the name of the one that sends it. ID tells it from that node's last, so that it can ask again.
	Node   string     `json:"node"`
	ID     string     `json:"id"`
	Kind   RulingKind `json:"kind"`
	Tenant string     `json:"tenant"`
	Reason string     `json:"reason,omitempty"`
}

// RulingKind is also the type of a ruling's event.
type RulingKind string

// An operator's rulings change the orders. A node's own are only told in the audit trail.
const (
	Quarantined RulingKind = "quarantined"
	Released    RulingKind = "released"
	Convicted   RulingKind = "convicted"
	Paroled     RulingKind = "paroled"
)

// Orders returns those that stand, by their tenants' names.
func (v View) Orders() []Order {
	var all []Order
	for _, order := range orders.scan(v.txn, nil, nil) {
		all = append(all, order)
	}
	return all
}

// Order finds the one that stands for a tenant.
func (v View) Order(tenant string) (Order, bool) { return orders.get(v.txn, []byte(tenant)) }

// OrdersVersion changes whenever the orders do.
func (v View) OrdersVersion() uint64 { return v.counter(ordersKey) }

func (a *applier) rule(r Ruling) Result {
	if string(rulings.get(a.txn, []byte(r.Node))) == r.ID {
		return Result{}
	}
	if byHand := r.Kind == Quarantined || r.Kind == Released; byHand && !a.live(a.Tenant(r.Tenant)).exists() {
		return refusal(NotFound, fmt.Sprintf("there is no tenant %q", r.Tenant))
	}
	var message string
	switch r.Kind {
	case Quarantined:
		standing, stands := a.Order(r.Tenant)
		if stands && standing.Reason == r.Reason {
			return Result{}
		}
		if !stands && len(a.Orders()) >= MaxOrders {
			return refusal(QuarantineFull, fmt.Sprintf("%d tenants are in quarantine by hand, which is the most: release one first", MaxOrders))
		}
		orders.put(a.txn, []byte(r.Tenant), Order{Tenant: r.Tenant, Reason: r.Reason, Author: a.author, Since: a.now})
		a.count(ordersKey, 1)
		message = r.Tenant + " was put in quarantine by hand"
	case Released:
		a.lift(r.Tenant)
		message = r.Tenant + " was released from quarantine by hand"
	case Convicted, Paroled:
		message = fmt.Sprintf("the node %s %s %s", r.Node, r.Kind, r.Tenant)
	}
	if r.Reason != "" {
		message += ": " + r.Reason
	}
	rulings.put(a.txn, []byte(r.Node), []byte(r.ID))
	a.tell(Event{Type: string(r.Kind), Tenants: []string{r.Tenant}, Message: message})
	return Result{}
}

func (a *applier) lift(tenant string) {
	if _, stands := a.Order(tenant); stands {
		orders.remove(a.txn, []byte(tenant))
		a.count(ordersKey, 1)
	}
}
