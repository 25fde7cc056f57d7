package route_test

import (
	"strings"
	"testing"

	"lintel/proxy/route"
)

func TestHowALenientOriginReadsAPath(t *testing.T) {
	for target, want := range map[string]string{
		"/a/b?c=//;%2F":   "/a/b",
		"/a%20b/%252F":    "/a%20b/%252F",
		"*":               "*",
		"//a///b?c":       "/a/b",
		`/a%2fb%5Cc\d`:    "/a/b/c/d",
		"/a;x=1/b;y":      "/a/b",
		"/x/..%2Fa/b":     "/a/b",
		"/x/%2e%2e;/a/b":  "/a/b",
		"/a#/../../other": "/a",
	} {
		path, _, _ := strings.Cut(target, "?")
		if got, differs := route.Loosely([]byte(target)); string(got) != want || differs != (want != path) {
			t.Errorf("%s: got %s and %t, want %s", target, got, differs, want)
		}
	}
}
