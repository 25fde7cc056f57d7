package tenant

import (
	"fmt"
	"strings"
	"testing"
)

func withHost(host string) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": ["http://a"]}`, host)
}

func withOrigin(origin string) string {
	return fmt.Sprintf(`{"hosts": ["a"], "origins": [%q]}`, origin)
}

func TestHostsAreSpelledOneWay(t *testing.T) {
	for written, want := range map[string]string{
		"localhost":              "localhost",
		"Shop.Example.COM.":      "shop.example.com",
		"BÜCHER.example":         "xn--bcher-kva.example",
		"bu\u0308cher.example":   "xn--bcher-kva.example",
		"XN--BCHER-KVA.example":  "xn--bcher-kva.example",
		"*.bücher.example.":      "*.xn--bcher-kva.example",
		"faß.example":            "xn--fa-hia.example",
		"ｓｈｏｐ。example":           "shop.example",
		"my_app.r3---sn.example": "my_app.r3---sn.example",
		"192.0.2.1":              "192.0.2.1",
		"2001:DB8:0::1":          "[2001:db8::1]",
		"[::1]":                  "[::1]",
	} {
		if got := mustParse(t, withHost(written)).Hosts[0]; got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
	}
}

func TestBadHosts(t *testing.T) {
	for written, message := range map[string]string{
		"":                              "empty",
		"https://Shop.example/":         `has a scheme and a path, but a tenant is found by its host alone; write "shop.example"`,
		"shop.example:8080":             `has a port, but a tenant is found by its host alone; write "shop.example"`,
		"[::1]:80":                      `write "[::1]"`,
		"user:secret@shop.example":      "user name or password",
		"*":                             "whole first part",
		"*shop.example":                 "whole first part",
		"*.*.example":                   "whole first part",
		"*.":                            "empty",
		"*.192.0.2.1":                   "ends in a number",
		"192.0.2.256":                   "ends in a number",
		"a..example":                    "two in a row",
		"a.example..":                   "two in a row",
		"-a.example":                    "hyphen",
		"a.example, b.example":          "an entry of its own",
		"a<b.example":                   "character '<'",
		"xn--0.example":                 "international",
		"fe80::1%eth0":                  "zone",
		strings.Repeat("a", 64):         "limit of 63",
		strings.Repeat("a.", 127) + "a": "limit of 253",
		strings.Repeat("ü", 100_000):    "limit of 253",
	} {
		t.Run(clip(written, 30), func(t *testing.T) {
			_, err := Parse([]byte(withHost(written)))
			checkFaults(t, err, FieldError{"hosts[0]", 1, message})
		})
	}
}

func TestOriginsAreSpelledOneWay(t *testing.T) {
	for _, c := range []struct {
		written, canonical string
		want               OriginURL
	}{
		{"http://app", "http://app", OriginURL{Host: "app", Port: 80}},
		{"HTTP://App.Example.:80/", "http://app.example", OriginURL{Host: "app.example", Port: 80}},
		{"https://app:443", "https://app", OriginURL{TLS: true, Host: "app", Port: 443}},
		{"https://app:80", "https://app:80", OriginURL{TLS: true, Host: "app", Port: 80}},
		{" http://my_app:09000 ", "http://my_app:9000", OriginURL{Host: "my_app", Port: 9000}},
		{"http://[2001:DB8:0::1]", "http://[2001:db8::1]", OriginURL{Host: "2001:db8::1", Port: 80}},
		{"http://[::1]:9000/", "http://[::1]:9000", OriginURL{Host: "::1", Port: 9000}},
		{"https://bücher.example", "https://xn--bcher-kva.example", OriginURL{TLS: true, Host: "xn--bcher-kva.example", Port: 443}},
	} {
		if got := mustParse(t, withOrigin(c.written)).Origins[0].URL; got != c.want || got.String() != c.canonical {
			t.Errorf("%q: got %#v, spelled %s", c.written, got, got)
		}
	}
}

func TestBadOrigins(t *testing.T) {
	for written, message := range map[string]string{
		"":                       "not a URL",
		"localhost:9000":         `has no scheme, so it is unclear whether to use TLS; write "http://localhost:9000" or "https://localhost:9000"`,
		"//app.example/":         `write "http://app.example" or`,
		"http:/app":              "not a URL",
		"http//app":              "not a URL",
		"ftp://app":              `scheme "ftp" is not supported`,
		"http://":                "empty",
		"http://:9000":           "empty",
		"http://app:":            "port must be",
		"http://app:0":           "port must be",
		"http://app:65536":       "port must be",
		"http://::1:9000":        "in brackets",
		"http://*.example":       "whole first part",
		"http://App:81/api":      `cannot have a path, because each request brings its own; write "http://app:81"`,
		"http://app/?key=secret": "cannot have a query",
		"http://app#top":         "cannot have a fragment",
		"http://user:secret@app": "credentials",
		"user:secret@app":        "credentials",
	} {
		t.Run(written, func(t *testing.T) {
			_, err := Parse([]byte(withOrigin(written)))
			checkFaults(t, err, FieldError{"origins[0]", 1, message})
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("the message repeats a secret: %v", err)
			}
		})
	}
}
