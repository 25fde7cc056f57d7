package node

import (
	"net/netip"
	"strings"
	"testing"
)

func TestAnAddressIsChosenOnlyIfThereIsNoDoubt(t *testing.T) {
	for machine, want := range map[string]string{
		"127.0.0.1 ::1 fe80::1 10.0.0.5": "10.0.0.5",
		"10.0.0.5 2001:db8::5":           "10.0.0.5",
		"169.254.0.5 2001:db8::5":        "2001:db8::5",
		"10.0.0.5 172.17.0.1":            "this machine has several addresses, [10.0.0.5 172.17.0.1]",
		"127.0.0.1 fe80::1":              "this machine has no address beyond its own links",
	} {
		var addresses []netip.Addr
		for text := range strings.FieldsSeq(machine) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		address, err := soleAddress(addresses)
		got := address.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", machine, got, want)
		}
	}
}
