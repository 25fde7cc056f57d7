package proxy

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"lintel/proxy/handoff"
)

func TestTargetsAndHosts(t *testing.T) {
	r := shop(t, httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.RequestURI) }))
	client := r.dial(0)
	for _, c := range []struct{ target, host, want string }{
		{"/q/%2F/x", "shop.test", "shop.test /q/%2F/x"},
		{"/?b=1;a=2&a=%20+", "shop.test:443", "shop.test:443 /?b=1;a=2&a=%20+"},
		{"//é|{}", "shop.test.", "shop.test. //é|{}"},
		{"/", "Shop.Test", "Shop.Test /"},
		{"http://shop.test/a?b", "other.test", "shop.test /a?b"},
		{"HTTP://shop.test?b", "other.test", "shop.test /?b"},
	} {
		equal(t, c.target, client.ask("GET "+c.target+" HTTP/1.1\r\nHost: "+c.host+"\r\n\r\n").body, c.want)
	}
}

func TestHandedOverConnections(t *testing.T) {
	r := shop(t, namedOrigin(t, "shop"))
	hand := func(c handoff.Conn) *peer {
		l := listen(t)
		client := newPeer(t, must(net.Dial("tcp", l.Addr().String())))
		c.TCPConn = must(l.Accept()).(*net.TCPConn)
		r.workers[0].ServeConn(c)
		return client
	}
	for _, split := range []int{1, 20, len(get("shop"))} {
		client := hand(handoff.Conn{Preread: []byte(get("shop")[:split])})
		equal(t, "first reply", client.ask(get("shop")[split:]).body, "shop")
		equal(t, "second reply", client.ask(get("shop")).body, "shop")
	}
}
