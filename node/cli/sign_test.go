package cli

import (
	"testing"
	"time"
)

func TestURLsAreSignedAsBrowsersSendThem(t *testing.T) {
	for text, want := range map[string]string{
		"https://a.test":                "https://a.test|/|",
		"HTTP://a.test:8080?x=/y#top":   "http://a.test:8080|/?x=/y|#top",
		"/a b/é%2Fc(1).pdf?q='x y'&z=1": "|/a%20b/%C3%A9%2Fc(1).pdf?q=%27x%20y%27&z=1|",
		"/a/../b/./c":                   "|/b/c|",
		"a.test/b":                      "||", "//a.test/b": "||", "ftp://a.test/": "||", "/100%": "||",
	} {
		site, target, fragment, err := splitURL(text)
		if got := site + "|" + target + "|" + fragment; got != want || (err != nil) != (want == "||") {
			t.Errorf("%s gives %s and %v, want %s", text, got, err, want)
		}
	}
}

func TestExpiry(t *testing.T) {
	for text, want := range map[string]int64{"1m": 1060, "2000": 2000, "1970-01-01T01:00:00Z": 3600, "60": 0, "-1h": 0, "0s": 0, "soon": 0} {
		if at, err := parseExpiry(text, time.Unix(1000, 0)); (err != nil) != (want == 0) || err == nil && at.Unix() != want {
			t.Errorf("%s gives %d and %v, want %d", text, at.Unix(), err, want)
		}
	}
}
