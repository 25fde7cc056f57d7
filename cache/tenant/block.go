package tenant

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"lintel/cache/cidrset"
)

// Blocks is the folder of the networks that are refused.
const Blocks = "blocks"

const (
	maxBlockCIDRs  = 10_000
	maxBlockLists  = 8
	maxBlockReason = 1000
)

// Block is a block's document.
type Block struct {
	// CIDRs are networks or single addresses.
	CIDRs []string `json:"cidrs,omitempty"`
	// Lists are names of datasets that list addresses.
	Lists []string `json:"lists,omitempty"`
	// Tenant is the one that the block is for. Without it, the block is for everyone.
	Tenant string `json:"tenant,omitempty"`
	// Expires is when it ends: a time (RFC 3339), or a duration such as 24h, which is stored as a time in UTC.
	Expires string `json:"expires,omitempty"`
	// Reason is for whoever reads the block. Clients never see it.
	Reason string `json:"reason,omitempty"`
}

// Block is nil unless the document is a block's.
func (d *Document) Block() *Block { return d.block }

// Expiry is in Unix milliseconds, or 0 if there is none.
func (b *Block) Expiry() int64 {
	at, err := time.Parse(time.RFC3339, b.Expires)
	if err != nil {
		return 0
	}
	return at.UnixMilli()
}

// ListsUsed returns the whole names of its lists, sorted.
func (b *Block) ListsUsed() (names []string) {
	for _, list := range b.Lists {
		names = append(names, Datasets+"/"+list)
	}
	slices.Sort(names)
	return names
}

// ShutsOutAll reports whether it refuses a whole address family for everyone.
func (b *Block) ShutsOutAll() bool {
	return b.Tenant == "" && slices.ContainsFunc(b.CIDRs, func(cidr string) bool { return strings.HasSuffix(cidr, "/0") })
}

func decodeBlock(r *report, root *place) *Document {
	b := new(Block)
	decode(r, root, reflect.ValueOf(b).Elem())
	return &Document{block: b}
}

func (b *Block) check(r *report, at *place) {
	if len(b.CIDRs)+len(b.Lists) == 0 && len(r.errors) == 0 {
		r.fault(at.field("cidrs"), "needs at least one network, unless lists names a dataset")
	}
	if len(b.CIDRs) > 0 {
		respellList(r, at.field("cidrs"), b.CIDRs, maxBlockCIDRs, spellBlocked)
	}
	if len(b.Lists) > 0 {
		respellList(r, at.field("lists"), b.Lists, maxBlockLists, sharedName(Datasets))
		b.checkLists(r, at.field("lists"))
	}
	b.CIDRs, b.Lists = withoutRepeats(b.CIDRs), withoutRepeats(b.Lists)
	// An empty name is more likely a script's unset variable than a wish to block for everyone.
	if field := at.field("tenant"); field.node.present() {
		b.Tenant = respellAt(r, field, b.Tenant, sharedName(""))
	}
	b.Expires = respell(r, at, "expires", b.Expires, expiryAfter(r.now))
	if len(b.Reason) > maxBlockReason {
		r.fault(at.field("reason"), "has %d bytes; the limit is %d", len(b.Reason), maxBlockReason)
	}
}

func (b *Block) checkLists(r *report, at *place) {
	if r.shared == nil || len(r.errors) > 0 {
		return
	}
	for i, list := range b.Lists {
		if found := lookUp(r, at.item(i), Datasets+"/"+list); found != nil && found.manifest.Kind != "list" {
			r.fault(at.item(i), "the dataset %s is not a list of addresses", quote(list))
		}
	}
}

func spellBlocked(written string) (string, error) {
	network, err := cidrset.ParsePrefix(written)
	if err != nil {
		return "", fmt.Errorf("%s %w", quote(written), err)
	}
	return network.String(), nil
}

// expiryAfter fixes a duration as a time. With a zero now, it takes only times, and those in the past too.
func expiryAfter(now time.Time) speller {
	return func(written string) (string, error) {
		at, err := time.Parse(time.RFC3339, written)
		if length := Duration(0); err != nil && !now.IsZero() && length.UnmarshalText([]byte(written)) == nil {
			at, err = now.Add(time.Duration(length)), nil
		}
		switch {
		case err != nil || at.UTC().Year() > 9999:
			return "", fmt.Errorf(`%s is neither a time such as "2030-01-31T12:00:00Z" nor a duration in s, m or h such as "24h"`, quote(written))
		case !at.After(now) || at.UnixMilli() <= 0:
			return "", fmt.Errorf("%s is not in the future", quote(written))
		}
		return at.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano), nil
	}
}
