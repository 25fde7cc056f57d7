package origin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// zone resolves every name to a list of addresses, or "fails", or "hangs".
type zone struct {
	list    atomic.Value
	lookups atomic.Int32
}

func (z *zone) LookupNetIP(ctx context.Context, _, _ string) (found []netip.Addr, _ error) {
	z.lookups.Add(1)
	list := z.list.Load().(string)
	if list == "hangs" {
		<-ctx.Done()
	}
	if list == "hangs" || list == "fails" {
		return nil, errors.New("no answer")
	}
	for address := range strings.FieldsSeq(list) {
		found = append(found, netip.MustParseAddr(address))
	}
	return found, nil
}

// twins are two origins on one port, at loopback addresses of different families if there are both.
type twins struct {
	first, second *httptest.Server
	other         string // the second's address
	port          int
}

func newTwins(t *testing.T, first, second http.HandlerFunc) twins {
	tw := twins{first: unstarted(t, first), second: unstarted(t, second)}
	tw.port = tw.first.Listener.Addr().(*net.TCPAddr).Port
	for _, tw.other = range []string{"::1", "127.0.0.2"} {
		if l, err := net.Listen("tcp", net.JoinHostPort(tw.other, fmt.Sprint(tw.port))); err == nil {
			tw.second.Listener.Close()
			tw.second.Listener = l
			tw.first.Start()
			tw.second.Start()
			return tw
		}
	}
	t.Skip("there is no second loopback address")
	return tw
}

func (tw twins) group(t *testing.T, z *zone, protocol string) *Group {
	return compile(newWorker(t, Config{Resolver: z}), "origins: [{url: 'http://origin.test:%d', protocol: %s}]", tw.port, protocol)
}

func age(g *Group, by time.Duration) {
	h := g.only.endpoint.host
	old := *h.answer.Load()
	old.checked = old.checked.Add(-by)
	h.answer.Store(&old)
}

func TestTrafficFollowsAName(t *testing.T) {
	for _, protocol := range []string{"http1", "http2"} {
		arrived, release := make(chan struct{}), make(chan struct{})
		tw, z := newTwins(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				close(arrived)
				<-release
			}
			fmt.Fprint(w, "a")
		}, says("b")), &zone{}
		z.list.Store("127.0.0.1")
		g, slow := tw.group(t, z, protocol), make(chan string)
		go func() { slow <- question{path: "/slow"}.put(g).body }()
		<-arrived
		equal(t, "answers", answers(g, 5), "map[a:5]")
		equal(t, "the answer is kept", z.lookups.Load() < 5, true)

		z.list.Store(tw.other)
		age(g, refreshAfter)
		eventually(t, "traffic moves", func() bool { return get(g) == "b" })
		close(release)
		equal(t, "the request in flight", <-slow, "a")
		equal(t, "answers", answers(g, 5), "map[b:5]")

		z.list.Store("127.0.0.1")
		age(g, staleAfter)
		equal(t, "the first request after a pause", get(g), "a")
	}
}

func TestResolverThatFails(t *testing.T) {
	tw, z := newTwins(t, says("a"), says("b")), &zone{}
	g := tw.group(t, z, "http1")
	z.list.Store("fails")
	equal(t, "with no answer yet", get(g), "502 dns_error")
	z.list.Store("127.0.0.1")
	equal(t, "with one", get(g), "a")
	for _, trouble := range []string{"fails", "", "hangs"} {
		z.list.Store(trouble)
		age(g, staleAfter)
		tw.first.CloseClientConnections()
		equal(t, "when it "+trouble, answers(g, 3), "map[a:3]")
	}
}

func TestEveryAddressIsTried(t *testing.T) {
	tw, z := newTwins(t, says("a"), says("b")), &zone{}
	z.list.Store("127.0.0.1 " + tw.other)
	g := tw.group(t, z, "http1")
	tw.first.Close()
	equal(t, "with the first dead", get(g), "b")
	tw.second.Close()
	equal(t, "with both dead", get(g), "502 connection_refused")
}
