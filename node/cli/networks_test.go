package cli

import (
	"fmt"
	"testing"
)

func TestParseNetworks(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "[] <nil>",
		"10.1.2.3/8, ::1,":                "[10.0.0.0/8 ::1/128] <nil>",
		"\ufeff192.0.2.1\r\nFD00::/8\r\n": "[192.0.2.1/32 fd00::/8] <nil>",
		"::ffff:10.0.0.0/104":             "[10.0.0.0/8] <nil>",
		"10.0.0.0/33":                     `[] "10.0.0.0/33" is not an address or a network such as 10.0.0.0/8 or fd00::/8`,
	} {
		networks, err := parseNetworks([]string{text})
		if got := fmt.Sprint(networks, err); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
