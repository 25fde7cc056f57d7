package tenant

import (
	"reflect"
	"strings"
)

// certificateBody is a shared certificate as it is written. Its Document has only a name and TLS.
type certificateBody struct {
	Name        string `json:"name"`
	Certificate string `json:"certificate" tenant:"required"`
	Key         Secret `json:"key" tenant:"required"`
}

func decodeCertificate(r *report, root *place) *Document {
	var body certificateBody
	decode(r, root, reflect.ValueOf(&body).Elem())
	tls := &TLS{Certificate: body.Certificate, Key: body.Key}
	if !r.secrets.skimming {
		tls.check(r, root)
		tls.checkCoverage(r, root.field("certificate"), nil)
	}
	return &Document{Name: body.Name, TLS: tls}
}

// isBundle tells a PEM file, which may have remarks around its blocks, from a document with PEM in
// its fields: there, a field's name comes before the first block.
func isBundle(text string) bool {
	before, _, found := strings.Cut(text, pemBegin)
	for line := range strings.Lines(before) {
		word, _, _ := strings.Cut(line, ":")
		if word = strings.Trim(word, " \t\"'"); strings.HasPrefix(word, "{") || word == "certificate" || word == "key" {
			return false
		}
	}
	return found
}

// readBundle gives the tree of a document that has the text in both of its fields.
func readBundle(text string) (*node, Errors) {
	if !strings.Contains(text, "PRIVATE KEY") {
		return nil, refusal(1, "the PEM has no private key; send the certificate and its key together, as from: cat fullchain.pem privkey.pem")
	}
	if !strings.Contains(text, "CERTIFICATE") {
		return nil, refusal(1, "the PEM has no certificate; send the certificate and its key together, as from: cat fullchain.pem privkey.pem")
	}
	pem := &node{kind: kindString, line: 1, text: text}
	return &node{kind: kindObject, line: 1, members: []member{{"certificate", 1, pem}, {"key", 1, pem}}}, nil
}
