package taster

import (
	"testing"

	"lintel/cache/fault"
)

// A fault that fired here would end the test binary.
func TestFaultsThatAreNotTheTasters(t *testing.T) {
	for _, c := range []struct {
		when     string
		revision uint64
		allowed  bool
	}{
		{"apply", 0, true}, {"load", 0, true}, {"request", 0, true}, {"taste", 7, false}, {"release", 7, false},
	} {
		document := "{hosts: [a.test], origins: [http://a.test], routes: [{paths: [/fault]}], fault: {kind: crash, when: " + c.when + "}}"
		sample := Sample{Name: "drill", Revision: c.revision, Document: []byte(document)}
		if got := taste(sample, fault.Injector{Allowed: c.allowed}); got.Errors != nil || got.Digest == "" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
