package tenant

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func FuzzParse(f *testing.F) {
	for _, text := range shopSpellings() {
		f.Add([]byte(text))
	}
	for _, c := range refusedDocuments() {
		f.Add([]byte(c.text))
	}
	f.Add([]byte(fullYAML))
	f.Fuzz(checkParse)
}

// FuzzAddresses goes straight to the names, which mutating a whole document seldom reaches.
func FuzzAddresses(f *testing.F) {
	f.Add("*.Bücher.example.", "HTTPS://[::1]:443/")
	f.Add("::ffff:192.0.2.1", "http://xn--bcher-kva.example:9000")
	f.Fuzz(func(t *testing.T, host, origin string) {
		checkParse(t, []byte(withHost(host)))
		checkParse(t, []byte(withOrigin(origin)))
	})
}

// Random bytes seldom get past the YAML scanner. Random pieces of syntax reach the parser.
func TestParseSurvivesAnyYAMLSyntax(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"hosts", "a", "1", "~", `"b"`, "'", ":", ": ", "- ", "? ", ",", "[", "]", "{", "}", "&a ", "*a", "&", "*", "<<: ",
		"!!str ", "!!map ", "!", "|", ">-", " #", "---", "...", "%YAML 1.2", "%TAG !! a", "\n", "\n  ", " ", "\t", `"\u`, `"\x`,
	})
	rapid.Check(t, func(r *rapid.T) {
		checkParse(t, []byte(strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(r, "pieces"), "")))
	})
}

// checkParse holds that a refusal says where and why, and that the canonical form is a fixed point.
func checkParse(t *testing.T, raw []byte) {
	doc, err := Parse(raw)
	if err != nil {
		var faults Errors
		if !errors.As(err, &faults) || len(faults) == 0 || len(faults) > maxErrors+1 {
			t.Fatalf("the error is %#v", err)
		}
		for _, fault := range faults {
			if fault.Line < 1 || fault.Message == "" {
				t.Fatalf("a fault is %+v", fault)
			}
		}
		return
	}
	canonical := doc.Canonical()
	again := mustParse(t, string(canonical)).Canonical()
	if !bytes.Equal(again, canonical) || bytes.ContainsRune(canonical, '\n') {
		t.Fatalf("%s became %s", canonical, again)
	}
}
