package raftfsm

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"
)

// packable is a record that there may be millions of, for which JSON took half of an import's
// time. It is stored as its fields in order. Add fields only at the end: those that a stored
// record lacks read as zero.
type packable interface{ fields(*packer) }

func (t *Tenant) fields(p *packer) {
	p.number(&t.Latest)
	p.number(&t.Complete)
	p.number(&t.Good)
	p.number(&t.Pending)
	p.text(&t.Rollout)
	p.number(&t.Touched.Index)
	p.text(&t.Touched.Rollout)
}

func (r *Revision) fields(p *packer) {
	p.time(&r.Created)
	p.text(&r.Author)
	p.text(&r.Rollout)
	p.text((*string)(&r.State))
	p.number(&r.GoodAt)
	p.content(&r.Content)
}

func (l *Proposal) fields(p *packer) {
	p.text(&l.Tenant)
	p.bytes(&l.Document)
	p.bytes(&l.View)
	p.flag(&l.If.Exists)
	p.flag(&l.If.Absent)
	p.numbers(&l.If.OneOf)
	p.numbers(&l.If.NoneOf)
	p.number(&l.If.Base)
	p.number(&l.If.Checked)
	line := uint64(l.Line)
	p.number(&line)
	l.Line = int(line)
	p.content(&l.Content)
}

func (p *packer) content(c *Content) {
	p.flag(&c.Deleted)
	p.text(&c.Digest)
	p.texts(&c.Hosts)
	p.labels(&c.Labels)
	p.texts(&c.Uses)
	p.texts(&c.Fence)
	p.text(&c.ACME)
	p.flag(&c.Caches)
	p.text(&c.Block.Tenant)
	p.number(&c.Block.Expires)
	p.number(&c.Block.Networks)
	p.text(&c.File)
	p.texts(&c.Regions)
	p.text(&c.Outline)
}

var errCutShort = errors.New("it ends in the middle of a field")

// packer writes fields to data, or reads them from it, so that one list of fields serves both ways.
type packer struct {
	data    []byte
	reading bool
	err     error
}

func (p *packer) number(n *uint64) {
	if !p.reading {
		p.data = binary.AppendUvarint(p.data, *n)
		return
	}
	value, size := binary.Uvarint(p.data)
	if size <= 0 && len(p.data) > 0 {
		p.data, p.err = nil, errCutShort
		return
	}
	*n, p.data = value, p.data[size:]
}

// length is a number of things that each take a byte at least.
func (p *packer) length(n int) int {
	length := uint64(n)
	if p.number(&length); p.reading && length > uint64(len(p.data)) {
		p.data, p.err = nil, errCutShort
		return 0
	}
	return int(length)
}

func (p *packer) flag(b *bool) {
	var n uint64
	if *b {
		n = 1
	}
	p.number(&n)
	*b = n != 0
}

func (p *packer) time(t *time.Time) {
	nanos := uint64(t.UnixNano())
	if p.number(&nanos); p.reading {
		*t = time.Unix(0, int64(nanos)).UTC()
	}
}

func (p *packer) text(s *string) {
	if n := p.length(len(*s)); p.reading {
		*s, p.data = string(p.data[:n]), p.data[n:]
	} else {
		p.data = append(p.data, *s...)
	}
}

func (p *packer) bytes(b *[]byte) {
	if n := p.length(len(*b)); p.reading {
		*b, p.data = append([]byte(nil), p.data[:n]...), p.data[n:]
	} else {
		p.data = append(p.data, *b...)
	}
}

func (p *packer) numbers(list *[]uint64) {
	if n := p.length(len(*list)); p.reading && n > 0 {
		*list = make([]uint64, n)
	}
	for i := range *list {
		p.number(&(*list)[i])
	}
}

func (p *packer) texts(list *[]string) {
	if n := p.length(len(*list)); p.reading && n > 0 {
		*list = make([]string, n)
	}
	for i := range *list {
		p.text(&(*list)[i])
	}
}

func (p *packer) labels(labels *map[string]string) {
	var pairs []string
	if len(*labels) > 0 {
		for _, key := range slices.Sorted(maps.Keys(*labels)) {
			pairs = append(pairs, key, (*labels)[key])
		}
	}
	if p.texts(&pairs); p.reading && len(pairs) > 0 {
		*labels = make(map[string]string, len(pairs)/2)
		for i := 1; i < len(pairs); i += 2 {
			(*labels)[pairs[i-1]] = pairs[i]
		}
	}
}
