package hostname

import (
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	longest := strings.Repeat("a.", 126) + "a"
	for authority, want := range map[string]string{
		"a.test":            "a.test",
		"A.Test":            "a.test",
		"a.test.":           "a.test",
		"a.test:443":        "a.test",
		"A.TEST.:8080":      "a.test",
		"a.test:":           "a.test",
		"web_1":             "web_1",
		"xn--bcher-kva.de":  "xn--bcher-kva.de",
		"127.0.0.1":         "127.0.0.1",
		"127.0.0.1:80":      "127.0.0.1",
		"[::1]":             "[::1]",
		"[2001:DB8::1]:443": "[2001:db8::1]",
		longest + ".:80":    longest,
	} {
		got, ok := Normalize([]byte("kept "), []byte(authority))
		if !ok || string(got) != "kept "+want {
			t.Errorf("Normalize(%q) = %q, %v; want %q appended", authority, got, ok, want)
		}
	}
}

func TestWhatIsNoHost(t *testing.T) {
	for _, authority := range []string{
		"", ".", ":80", ".a.test", "a..test", "a.test..", "*.a.test", "a b", " a.test", "a.test:http", "a.test:80:80",
		"user@a.test", "a.test/path", "a.test\x00", "bücher.de", "::1", "[::1", "[]", "[::1].", "[a.test]",
		strings.Repeat("a", MaxLength+1),
	} {
		if got, ok := Normalize([]byte("kept"), []byte(authority)); ok || string(got) != "kept" {
			t.Errorf("Normalize(%q) = %q, %v; want a refusal that appends nothing", authority, got, ok)
		}
	}
}

func TestNormalizeDoesNotAllocate(t *testing.T) {
	dst, authority := make([]byte, 0, MaxLength), []byte("Shop.Example.com.:8080")
	if n := testing.AllocsPerRun(100, func() { Normalize(dst, authority) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
