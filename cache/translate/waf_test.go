package translate_test

import (
	"fmt"
	"testing"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

func readWAF(w *fb.Waf) string {
	if w == nil {
		return "no waf"
	}
	text := w.Mode().String()
	if m := w.Managed(nil); m != nil {
		text += fmt.Sprint(" managed ", m.Enabled(), m.ParanoiaLevel(), m.AnomalyThreshold(), m.BodyLimit(), m.DisabledRulesLength())
		for i := range m.OpaqueTypesLength() {
			text += " " + string(m.OpaqueTypes(i))
		}
	}
	if page := w.BlockPage(nil); page != nil {
		text += fmt.Sprintf(" page %d %s %s", page.Status(), page.ContentType(), page.Body())
	}
	var r fb.WafRule
	for i := range w.RulesLength() {
		w.Rules(&r, i)
		text += fmt.Sprintf(" %s %v", r.Name(), r.Action())
		if l := r.RateLimit(nil); l != nil {
			text += fmt.Sprint(" ", l.Requests(), l.Window(), l.By(), l.ValuesPerClient())
		}
	}
	return text
}

func TestTheWAFGetsItsDefaults(t *testing.T) {
	doc, err := tenant.ParseAs("shop", []byte(`{hosts: [a.test], origins: ["http://o"], waf: {managed: {opaque_types: [Image/*]}, block_page: {body: No}, rules: [
		{name: a, action: rate_limit, rate_limit: {requests: 3, by: cookie, name: s}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	flat := translate.Tenant(doc, 1)
	if err := translate.Verify(flat); err != nil {
		t.Fatal(err)
	}
	const want = "Unsaid managed true 1 5 131072 0 image/* page 403 text/plain; charset=utf-8 No a RateLimit 3 60000000000 Cookie 16"
	if got := readWAF(fb.GetRootAsTenant(flat, 0).Waf(nil)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
