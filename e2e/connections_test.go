package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"

	"lintel/e2e/harness"
)

func TestWebSocketOutlivesChangesOfAnotherTenant(t *testing.T) {
	t.Parallel()
	n, other := oneNode(t), harness.NewOrigin(t, "other", http.StatusOK)
	w := newWireTenant(t, n, "chat")
	w.serve(echoAfterUpgrade)
	w.tls = n.TLSConfig(w.host)
	socket := w.dial()
	socket.Ask(w.upgrade()).Expect(t, http.StatusSwitchingProtocols)

	for i := range 100 {
		// Each is superseded as soon as it serves, which spares the test its bake.
		host := fmt.Sprint("v", i, ".test")
		n.Put("other", other.Document(host))
		n.AwaitAnswer(host, other.Answer())
		_ = socket.SetDeadline(time.Now().Add(harness.Patience))
		socket.Send(host)
		socket.Expect(host)
	}
}

func TestSilentConnectionsDelayNobody(t *testing.T) {
	const crowd = 10_000
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur < crowd+1000 {
		t.Skipf("only %d descriptors are allowed (%v)", limit.Cur, err)
	}
	n, origin := oneNode(t), harness.NewOrigin(t, "shop", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	silent := make([]net.Conn, crowd)
	for i := range silent {
		conn, err := net.DialTimeout("tcp", []string{n.HTTP, n.HTTPS}[i%2], harness.Patience)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		silent[i] = conn
	}

	expect(t, "a plain visit", n.Visit(shop), origin.Answer())
	expect(t, "a visit over TLS", harness.DialWire(t, n.HTTPS).Secure(n.TLSConfig(shop)).Ask(wireGet(shop)).Body, "shop")
	// The first to come is the first to be given up on, so the visits waited for nobody's timeout.
	expect(t, "the oldest, when it speaks at last", harness.NewWire(t, silent[0]).Ask(wireGet(shop)).Body, "shop")
}

// deployPeerEcho gives hosts an origin that answers with the client's address, as it is told it.
func deployPeerEcho(t *testing.T, n *harness.Node, hosts ...string) {
	t.Helper()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Forwarded-For"))
	}))
	t.Cleanup(origin.Close)
	n.Deploy("echo", fmt.Sprintf(`{"hosts": ["%s"], "origins": [%q]}`, strings.Join(hosts, `", "`), origin.URL))
}

func proxyHeaderFrom(t *testing.T, version byte, source string) string {
	t.Helper()
	address := &net.TCPAddr{IP: net.ParseIP(source), Port: 1000}
	header, err := proxyproto.HeaderProxyFromAddrs(version, address, address).Format()
	if err != nil {
		t.Fatal(err)
	}
	return string(header)
}

func expectHungUpOn(t *testing.T, client *harness.Wire) {
	t.Helper()
	if b, err := client.In.ReadByte(); err == nil || os.IsTimeout(err) {
		t.Errorf("got %q, %v; want the connection closed", b, err)
	}
}

func TestProxyProtocolFromATrustedProxy(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Flags("--proxy-protocol", "--trusted-proxies", "127.0.0.0/8"))
	deployPeerEcho(t, n, shop)
	config := n.TLSConfig(shop)
	for header, want := range map[string]string{
		proxyHeaderFrom(t, 1, "192.0.2.1"):       "192.0.2.1",
		proxyHeaderFrom(t, 1, "2001:db8::1"):     "2001:db8::1",
		proxyHeaderFrom(t, 2, "192.0.2.2"):       "192.0.2.2",
		proxyHeaderFrom(t, 2, "2001:db8::2"):     "2001:db8::2",
		"PROXY UNKNOWN\r\n":                      "127.0.0.1",
		"\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00": "127.0.0.1",
		"":                                       "127.0.0.1",
	} {
		expect(t, "at once", harness.DialWire(t, n.HTTP).Ask(header+wireGet(shop)).Body, want)
		client := harness.DialWire(t, n.HTTPS)
		for i := range len(header) {
			client.Send(header[i : i+1])
			time.Sleep(time.Millisecond)
		}
		expect(t, "in pieces, before TLS", client.Secure(config).Ask(wireGet(shop)).Body, want)
	}

	client := harness.DialWire(t, n.HTTP)
	client.Send("PROXY TCP4 nobody\r\n" + wireGet(shop))
	expectHungUpOn(t, client)
	twice := strings.Repeat(proxyHeaderFrom(t, 1, "192.0.2.1"), 2)
	harness.DialWire(t, n.HTTP).Ask(twice+wireGet(shop)).Expect(t, http.StatusBadRequest)
}

func TestProxyProtocolFromAnyoneElse(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Flags("--proxy-protocol", "--trusted-proxies", "192.0.2.0/24"))
	deployPeerEcho(t, n, shop)
	for _, address := range []string{n.HTTP, n.HTTPS} {
		for _, version := range []byte{1, 2} {
			client := harness.DialWire(t, address)
			client.Send(proxyHeaderFrom(t, version, "192.0.2.1") + wireGet(shop))
			expectHungUpOn(t, client)
		}
	}
	expect(t, "without a header", harness.DialWire(t, n.HTTP).Ask(wireRequest(shop, "PROPFIND", "/")).Body, "127.0.0.1")
}

func TestClientsOverIPv6(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("no IPv6 loopback: %v", err)
	}
	probe.Close()
	reserved := harness.Reserve(t)
	plain, secure := strings.Replace(reserved.HTTP, "127.0.0.1", "[::1]", 1), strings.Replace(reserved.HTTPS, "127.0.0.1", "[::1]", 1)
	n := oneNode(t, harness.Flags("--http", plain, "--https", secure))
	deployPeerEcho(t, n, shop, "[::1]")
	expect(t, "plain", harness.DialWire(t, plain).Ask(wireGet(shop)).Body, "::1")
	expect(t, "by name", harness.DialWire(t, secure).Secure(n.TLSConfig(shop)).Ask(wireGet(shop)).Body, "::1")
	expect(t, "by address", harness.DialWire(t, secure).Secure(n.TLSConfig("::1")).Ask(wireGet(secure)).Body, "::1")
}
