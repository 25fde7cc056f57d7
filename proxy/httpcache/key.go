package httpcache

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"slices"

	"lintel/cache/fb"
	"lintel/proxy/httpcache/shelf"
)

// Resource is what a request asks for.
type Resource struct {
	Tenant    string
	TenantKey uint64 // store.KeyOf(Tenant)
	Group     string
	Origin    string // of the group, if one was chosen for the request
	Host      []byte // normalised
	// Target is the client's, and OriginTarget is what the origin is sent.
	Target, OriginTarget []byte
	Policy               *Policy
	Author               Author
}

// What a key names.
const (
	resourceKey = 'r'
	variantKey  = 'v'
	partKey     = 'p'
	passKey     = 'u'
)

// keyOf has all that Lintel itself tells the origin of the URL: the host as it was spelt, and what a
// trusted proxy says that it was.
func (v *Visit) keyOf(r *Resource) shelf.Key {
	x := v.x
	path, _, _ := bytes.Cut(r.Target, []byte("?"))
	b := append(x.Scratch(), resourceKey)
	b = appendText(appendText(appendText(b, r.Tenant), r.Group), x.Scheme())
	b = appendText(appendText(b, x.Request.Authority), path)
	if r.Origin != "" {
		b = appendText(append(b, '@'), r.Origin)
	}
	for _, f := range x.Request.Header {
		const prefix = "x-forwarded-"
		if hasPrefixFold(f.Name, prefix) && isOneOf(f.Name[len(prefix):], "host", "proto", "port", "prefix") {
			b = appendText(append(b, f.Name[len(f.Name)-2]|0x20), f.Value) // a letter that tells the four apart
		}
	}
	return v.cache.Shelf.KeyOf(r.TenantKey, x.Keep(r.Policy.appendTarget(append(b, 0), r.OriginTarget)))
}

// appendTarget leaves the arguments in their order, which may matter to the origin.
func (p *Policy) appendTarget(b, target []byte) []byte {
	if p.query == fb.QueryModeUnsaid || p.query == fb.QueryModeAll {
		return append(b, target...)
	}
	path, query, _ := bytes.Cut(target, []byte("?"))
	b = append(b, path...)
	for separator := byte('?'); len(query) > 0 && p.query != fb.QueryModeNone; {
		var arg []byte
		if arg, query, _ = bytes.Cut(query, []byte("&")); len(arg) > 0 && p.keys(arg) {
			b, separator = append(append(b, separator), arg...), '&'
		}
	}
	return b
}

func (p *Policy) keys(arg []byte) bool {
	if bytes.IndexByte(arg, ';') >= 0 {
		return true // some origins would find another argument in it
	}
	name, _, _ := bytes.Cut(arg, []byte("="))
	if bytes.ContainsAny(name, "%+") {
		if decoded, err := url.QueryUnescape(string(name)); err == nil {
			name = []byte(decoded)
		}
	}
	listed := slices.ContainsFunc(p.queryArgs, func(listed string) bool { return listed == string(name) })
	return listed == (p.query == fb.QueryModeInclude)
}

// beginKey starts the name of something that belongs to another key.
func (v *Visit) beginKey(what byte, owner shelf.Key) []byte {
	return append(append(v.x.Scratch(), what), owner.Sum[:]...)
}

func (v *Visit) variantKey(index *record) shelf.Key {
	b := binary.LittleEndian.AppendUint64(v.beginKey(variantKey, v.primary), index.id)
	return v.cache.Shelf.KeyOf(v.primary.Tenant, v.x.Keep(appendSelection(b, index.vary, v.x.Request.Header)))
}

func (v *Visit) partKey(id uint64, part int64) shelf.Key {
	b := binary.LittleEndian.AppendUint64(v.beginKey(partKey, v.primary), id)
	return v.cache.Shelf.KeyOf(v.primary.Tenant, binary.LittleEndian.AppendUint64(b, uint64(part)))
}

func (v *Visit) passKey() shelf.Key {
	return v.cache.Shelf.KeyOf(v.primary.Tenant, v.beginKey(passKey, v.key))
}
