package drill

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

func TestAReplyWithNoAddressIsNoAnswer(t *testing.T) {
	pack := func(bodies ...dnsmessage.ResourceBody) []byte {
		var message dnsmessage.Message
		for _, body := range bodies {
			header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(edgeName + "."), Class: dnsmessage.ClassINET, TTL: 7}
			message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: body})
		}
		reply, err := message.Pack()
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
	a := func(index int) dnsmessage.ResourceBody { return &dnsmessage.AResource{A: publicIP(index).As4()} }
	for name, c := range map[string]struct {
		reply []byte
		want  []netip.Addr
	}{
		"two nodes": {pack(a(2), a(0)), []netip.Addr{publicIP(2), publicIP(0)}},
		"empty":     {reply: pack()},
		"IPv6":      {reply: pack(&dnsmessage.AAAAResource{})},
		"cut short": {reply: pack(a(0))[:20]},
	} {
		got, ttl, err := addressesIn(c.reply)
		if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) || err == nil && ttl != 7*time.Second {
			t.Errorf("%s: got %v for %v, and %v", name, got, ttl, err)
		}
	}
}
