package raftfsm

import (
	"fmt"
	"testing"
)

func (f *fixture) rule(kind RulingKind, tenant string) Result {
	return f.do(Command{Ruling: &Ruling{Node: "n1", ID: fmt.Sprint(len(f.log)), Kind: kind, Tenant: tenant}})
}

func TestAnOrderStandsUntilItsTenantIsReleasedOrGone(t *testing.T) {
	f := newFixture(t)
	expect(t, "an unknown tenant", f.rule(Quarantined, "shop").code(), NotFound)
	f.ship(proposal("shop", "a.test"), proposal("blog", "b.test"))
	f.rule(Quarantined, "shop")
	f.rule(Quarantined, "blog")
	f.ship(proposal("shop", "c.test"))
	expect(t, "orders after a change", len(see(f, View.Orders)), 2)
	f.rule(Released, "blog")
	expect(t, "orders after a release", len(see(f, View.Orders)), 1)
	version := see(f, View.OrdersVersion)
	f.ship(deletion("shop"))
	expect(t, "orders after a deletion", len(see(f, View.Orders)), 0)
	expect(t, "their version", see(f, View.OrdersVersion), version+1)
}

func TestARepeatedRulingIsToldOnce(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		f.do(Command{Ruling: &Ruling{Node: "n1", ID: "x", Kind: Convicted, Tenant: "shop"}})
	}
	expect(t, "events", see(f, View.LastEvent), 1)
}

func TestOrdersAreBounded(t *testing.T) {
	f := newFixture(t)
	var proposals []Proposal
	for i := range MaxOrders + 1 {
		proposals = append(proposals, proposal(fmt.Sprint("t", i), fmt.Sprint("h", i)))
	}
	f.change(proposals...)
	for _, p := range proposals[:MaxOrders] {
		expect(t, "an order within the bound", f.rule(Quarantined, p.Tenant).Refused, false)
	}
	expect(t, "one more", f.rule(Quarantined, proposals[MaxOrders].Tenant).code(), QuarantineFull)
}
