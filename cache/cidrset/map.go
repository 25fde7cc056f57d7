package cidrset

import (
	"errors"
	"net/netip"
)

// Label is what a Map knows of a network. The zero value is none.
type Label = [2]byte

// Map is networks that do not overlap, each with a label. The zero value is empty.
type Map struct {
	// Their keys are the addresses at which the label changes.
	v4, v6           tree
	labels4, labels6 []byte
}

// IsMap tells the bytes of a map from those of a set.
func IsMap(b []byte) bool { return mapFormat().begins(b) }

// OpenMap is Open for what a MapBuilder made.
func OpenMap(b []byte) (Map, error) {
	v4, v6, labels, err := mapFormat().open(b)
	split := 0
	if len(v4) > 0 {
		split = v4[0].count * len(Label{})
	}
	return Map{v4, v6, labels[:split], labels[split:]}, err
}

// Lookup returns the label of the address's network.
func (m *Map) Lookup(a netip.Addr) Label {
	rank, labels := 0, m.labels6
	if a = a.Unmap(); a.Is4() {
		rank, labels = m.v4.rank(keyOf(a), width4), m.labels4
	} else if a.IsValid() {
		rank = m.v6.rank(keyOf(a), width6)
	}
	if rank == 0 {
		return Label{}
	}
	return Label(labels[(rank-1)*len(Label{}):])
}

// MapBuilder gathers a map. The zero value is ready.
type MapBuilder struct{ v4, v6 changes }

// changes are the keys and labels of one family so far. Until the family's last address has a label, they end with none.
type changes struct {
	keys, labels []byte
	after        key // the last network
	full         bool
}

// Add takes each family's networks in ascending order.
func (b *MapBuilder) Add(p netip.Prefix, label Label) error {
	c, width := &b.v6, width6
	if p.Addr().Is4() {
		c, width = &b.v4, width4
	}
	s := spanOf(p)
	if !p.IsValid() || c.full || s.first.compare(c.after) < 0 {
		return errors.New("the networks overlap, or are out of order")
	}
	if len(c.keys) > 0 && s.first == c.after {
		c.keys, c.labels = c.keys[:len(c.keys)-width], c.labels[:len(c.labels)-len(label)]
	}
	if len(c.keys) == 0 || Label(c.labels[len(c.labels)-len(label):]) != label {
		c.append(s.first, label, width)
	}
	var more bool
	if c.after, more = s.last.next(width); more {
		c.append(c.after, Label{}, width)
	}
	c.full = !more
	return nil
}

func (c *changes) append(k key, label Label, width int) {
	c.keys, c.labels = k.appendTo(c.keys, width), append(c.labels, label[:]...)
}

// Changes is at how many addresses the label changes, which is what the map's size depends on.
func (b *MapBuilder) Changes() int { return (len(b.v4.labels) + len(b.v6.labels)) / len(Label{}) }

// Bytes returns what OpenMap reads.
func (b *MapBuilder) Bytes() []byte {
	count4, count6 := len(b.v4.keys)/width4, len(b.v6.keys)/width6
	out := make([]byte, headerSize, mapFormat().size(count4, count6))
	out = growTree(append(out, b.v4.keys...), len(out), width4)
	out = growTree(append(out, b.v6.keys...), len(out), width6)
	return mapFormat().seal(append(append(out, b.v4.labels...), b.v6.labels...), count4, count6)
}
