package tenant

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Secret is a text that is never shown. A field needs only this type to be masked in a view, and
// to be kept when the view is sent back.
type Secret string

// Mask stands for a secret in a view.
const Mask = "(masked)"

// secrets is what decoding one document knows of them.
type secrets struct {
	// kept holds a stored document's secrets, by secretAddress.
	kept map[string]Secret
	// skimming makes decoding move each secret into kept, leave the mask, and check nothing.
	skimming bool
	found    bool // the document has a secret
	missing  bool // it has a mask that nothing in kept answers to
}

// decodeSecret returns what the string at a place stands for.
func decodeSecret(r *report, at *place) Secret {
	s, text := &r.secrets, at.node.text
	s.found = true
	switch {
	case s.skimming:
		s.kept[secretAddress(at)] = Secret(text)
		return Mask
	case strings.TrimSpace(text) != Mask:
		return Secret(text)
	}
	secret, ok := s.kept[secretAddress(at)]
	if !ok {
		s.missing = true
		r.reject(at, "is masked, but there is no secret stored here to keep (an origin's is found by its group and URL, a signing key's by its id); put the secret itself in place of %q", Mask)
	}
	return secret
}

// secretAddress names a place so that it is found again after the document has been rearranged.
func secretAddress(at *place) string {
	if id, ok := signingKeyID(at); ok {
		return "signing key " + id
	}
	switch parent := at.parent; {
	case parent == nil:
		return ""
	case at.path == "origins":
		return "origin_groups." + DefaultGroup + ".origins"
	case parent.node.kind != kindList:
		return strings.TrimPrefix(secretAddress(parent)+"."+strings.TrimPrefix(at.path[len(parent.path):], "."), ".")
	}
	// An item is known by its URL, if it has one, and by how many before it have the same.
	url, twins := itemURL(at.node), 0
	for _, item := range at.parent.node.items {
		if item == at.node {
			break
		}
		if itemURL(item) == url {
			twins++
		}
	}
	return secretAddress(at.parent) + "[" + url + " " + strconv.Itoa(twins) + "]"
}

func itemURL(item *node) string {
	for _, m := range item.members {
		if m.key == "url" {
			var url OriginURL
			if url.UnmarshalText([]byte(m.value.text)) == nil {
				return url.String()
			}
		}
	}
	return ""
}

// skim parts a canonical document from its secrets. The document is nil if it is unreadable.
func skim(name string, canonical []byte) (*Document, map[string]Secret) {
	if !json.Valid(canonical) {
		return nil, nil
	}
	tree, errs := readJSON(string(canonical))
	if errs != nil {
		return nil, nil
	}
	r := report{folder: Folder(name), secrets: secrets{skimming: true, kept: map[string]Secret{}}}
	doc := decodeDocument(&r, &place{node: tree})
	doc.Name = name
	return doc, r.secrets.kept
}

// HasSecrets reports whether the canonical form holds any.
func (d *Document) HasSecrets() bool { return d.hasSecrets }

// View returns the canonical form, which the caller has at hand, with each secret masked.
func (d *Document) View(canonical []byte) []byte {
	if !d.hasSecrets {
		return canonical
	}
	masked, _ := skim(d.Name, canonical)
	return masked.Canonical()
}
