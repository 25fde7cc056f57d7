package tenant

import (
	"reflect"
	"testing"
	"time"
)

func TestOutlinesMergeAsTheirDocumentsDo(t *testing.T) {
	profile, err := ParseAs("profiles/p", []byte(`{"origins": ["http://a", "http://b"], "origin_groups": {"img": {"origins": ["http://c"], "probe": {}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for fields, want := range map[string]string{
		``:                          "0 default=2 img=1p",
		`, "origins": ["http://d"]`: "0 default=1 img=1p",
		`, "origin_groups": {"default": {"probe": {"path": "/up"}}}`:                                  "0 default=2p img=1p",
		`, "origin_groups": {"img": {"origins": ["http://d", {"url": "http://e", "enabled": true}]}}`: "0 default=2 img=2p",
		`, "origin_groups": {"api": {"origins": [{"url": "http://d", "enabled": false}]}}`:            "0 api=0 default=2 img=1p",
	} {
		doc, err := ParseWith(Options{Name: "t", Shared: func(string) *Document { return profile }}, []byte(`{"hosts": ["t.example"], "profile": "p"`+fields+`}`))
		if err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
		stored, _ := ParseOutline(doc.Outline().String())
		if got, whole := (Outline{Groups: stored.GroupsOver(profile.Outline())}).String(), doc.Effective().Outline().String(); got != want || whole != want {
			t.Errorf("%s: the outlines give %q and the documents %q, want %q", fields, got, whole, want)
		}
	}
}

func TestAnOutlineIsReadBackOrRefused(t *testing.T) {
	want := Outline{Expires: time.Unix(2e9, 0).UTC(), Groups: []GroupOutline{{"app", Unlisted, true}, {"p", 12, false}}}
	if got, ok := ParseOutline(want.String()); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, text := range []string{"", "x", "0 app", "0 app=p"} {
		if got, ok := ParseOutline(text); ok {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}
