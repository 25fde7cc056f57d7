package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var tlsVersions = []uint16{tls.VersionTLS12, tls.VersionTLS13}

// withCertificate adds a tenant's own certificate to its document.
func withCertificate(document string, pair harness.KeyPair) string {
	return `{"tls": ` + pair.JSON() + ", " + document[1:]
}

// tlsRig is a node whose tenant shop has certificates from the cluster's CA.
type tlsRig struct {
	harness.API
	https  string
	origin *harness.Origin
}

func TestTLS(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Workers(4)), harness.NewOrigin(t, "shop", http.StatusOK)
	n.Deploy("shop", origin.Document(shop, "*."+shop, "*.localhost", "127.0.0.1"))
	for name, run := range map[string]func(*testing.T, tlsRig){
		"the cluster's CA":           clusterCASignsForEveryKindOfHost,
		"curl":                       curlAcceptsTheClustersCertificates,
		"refusals":                   badHandshakesGetTheirAlerts,
		"a ClientHello in pieces":    helloInPiecesGetsItsCertificate,
		"a tenant's own certificate": changedCertificateIsUsedAtOnce,
		"two tenants, one wildcard":  wildcardCarriesTwoTenantsAndNoThird,
		"close_notify":               closeNotifyVouchesForAWholeReply,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, tlsRig{harness.NewAPI(t, n.Admin), n.HTTPS, origin})
		})
	}
}

func clusterCASignsForEveryKindOfHost(t *testing.T, r tlsRig) {
	for _, version := range tlsVersions {
		for host, names := range map[string]string{
			shop: "[shop.test]", "a." + shop: "[*.shop.test]", "A.Shop.Test": "[*.shop.test]", "127.0.0.1": "[]",
		} {
			config := r.TLSConfig(host, "http/1.1")
			config.MinVersion, config.MaxVersion = version, version
			client := harness.DialWire(t, r.https).Secure(config)
			expect(t, "names for "+host, fmt.Sprint(client.TLS().PeerCertificates[0].DNSNames), names)
			expect(t, "reply for "+host, client.Ask(wireGet(host)).Body, "shop")
		}
	}
}

func curlAcceptsTheClustersCertificates(t *testing.T, r tlsRig) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	root := filepath.Join(harness.Dir(t), "ca.pem")
	expect(t, "error in saving the root", os.WriteFile(root, []byte(r.RootPEM()), 0o600), nil)
	for _, host := range []string{shop, "a." + shop, "a.localhost"} {
		for _, option := range []string{"--http1.0", "--http1.1", "--tlsv1.2"} {
			output, _ := exec.CommandContext(t.Context(), "curl", "-q", "-sS", "--noproxy", "*", "--cacert", root, option,
				"--connect-to", "::"+r.https, "https://"+host).CombinedOutput()
			expect(t, "curl "+option+" "+host, string(output), "shop")
		}
	}
}

func badHandshakesGetTheirAlerts(t *testing.T, r tlsRig) {
	for _, c := range []struct {
		name    string
		version uint16
		suites  []uint16
		alert   string
	}{
		{"unknown.test", tls.VersionTLS13, nil, "unrecognized name"},
		{"a.b." + shop, tls.VersionTLS12, nil, "unrecognized name"},
		{shop, tls.VersionTLS11, nil, "protocol version not supported"},
		{shop, tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}, "handshake failure"},
	} {
		config := r.TLSConfig(c.name)
		config.MinVersion, config.MaxVersion, config.CipherSuites = c.version, c.version, c.suites
		expectText(t, fmt.Sprint(tls.Client(harness.DialWire(t, r.https), config).Handshake()), "remote error", c.alert)
	}
	got := harness.DialWire(t, r.https).Ask(wireGet(shop))
	expectExplained(t, got, http.StatusBadRequest, "http_request_error")
	expectText(t, got.Body, "plain HTTP was sent to the HTTPS port")
}

// piecemeal writes its first bytes in pieces of the given sizes.
type piecemeal struct {
	net.Conn
	sizes []int
	pause time.Duration
}

func (c *piecemeal) Write(p []byte) (int, error) {
	sent := 0
	for ; len(c.sizes) > 0; c.sizes = c.sizes[1:] {
		n, err := c.Conn.Write(p[sent:][:c.sizes[0]])
		if sent += n; err != nil {
			return sent, err
		}
		time.Sleep(c.pause)
	}
	n, err := c.Conn.Write(p[sent:])
	return sent + n, err
}

func helloInPiecesGetsItsCertificate(t *testing.T, r tlsRig) {
	// With a post-quantum key share, these make it about 2 KB.
	config := r.TLSConfig(shop, strings.Repeat("a", 255), strings.Repeat("b", 255), "http/1.1")
	for _, c := range []*piecemeal{
		{sizes: []int{1000}, pause: 50 * time.Millisecond},
		{sizes: []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, pause: 5 * time.Millisecond},
	} {
		c.Conn = harness.DialWire(t, r.https)
		expect(t, "reply", harness.NewWire(t, c).Secure(config).Ask(wireGet(shop)).Body, "shop")
	}
}

func changedCertificateIsUsedAtOnce(t *testing.T, r tlsRig) {
	const host = "own.test"
	ca, sessions := harness.NewCA(t), tls.NewLRUClientSessionCache(1)
	var earlier *harness.Wire
	for i, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13, tls.VersionTLS13} {
		mark := fmt.Sprint("mark", i, ".test")
		r.Deploy("own", withCertificate(r.origin.Document(host), ca.Issue(mark, host)))
		config := ca.TLSConfig(host)
		config.MaxVersion, config.ClientSessionCache = version, sessions
		client := harness.DialWire(t, r.https).Secure(config)
		expect(t, "the certificate", client.TLS().PeerCertificates[0].Subject.CommonName, mark)
		client.Ask(wireGet(host)).Expect(t, http.StatusOK)
		if earlier != nil {
			earlier.Ask(wireGet(host)).Expect(t, http.StatusOK)
		}
		earlier = client
	}
}

func wildcardCarriesTwoTenantsAndNoThird(t *testing.T, r tlsRig) {
	ca := harness.NewCA(t)
	pair := ca.Issue("*.mall.test")
	for _, name := range []string{"a", "b"} {
		r.Deploy(name, withCertificate(harness.NewOrigin(t, name, http.StatusOK).Document(name+".mall.test"), pair))
	}
	for _, protocol := range []string{"h2", "http/1.1"} {
		config := ca.TLSConfig("", protocol)
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		client := harness.TLSClient(t, r.https, config)
		for _, resumed := range []bool{false, true} {
			for host, want := range map[string]string{"a.mall.test": "200 a", "b.mall.test": "200 b", shop: "421 "} {
				request, _ := http.NewRequest(http.MethodGet, "https://a.mall.test/", nil)
				request.Host = host
				response, err := client.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				expect(t, protocol+" for "+host, fmt.Sprint(response.StatusCode, " ", response.Header.Get("Test-Origin")), want)
				expect(t, "protocol", response.TLS.NegotiatedProtocol, protocol)
				expect(t, "resumed", response.TLS.DidResume, resumed) // so the first three shared a connection
			}
			client = harness.TLSClient(t, r.https, config)
		}
	}
}

// endWatcher notes whether a read has met the end of the connection, which none does after close_notify.
type endWatcher struct {
	net.Conn
	ended bool
}

func (c *endWatcher) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.ended = c.ended || err != nil
	return n, err
}

func closeNotifyVouchesForAWholeReply(t *testing.T, r tlsRig) {
	const host = "notify.test"
	o := harness.NewWireOrigin(t)
	r.Deploy("notify", fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, host, o.URL))
	for _, version := range []string{"1.0", "1.1"} {
		for ending, whole := range map[string]bool{"0\r\n\r\n": true, "": false} {
			socket := &endWatcher{Conn: harness.DialWire(t, r.https)}
			client := harness.NewWire(t, socket).Secure(r.TLSConfig(host))
			client.Send("GET / HTTP/" + version + "\r\nHost: " + host + "\r\nConnection: close\r\n\r\n")
			origin := o.Accept()
			origin.Head()
			origin.Send(wireChunked + "4\r\npart\r\n" + ending)
			client.Head()
			origin.Close()
			if _, err := io.ReadAll(client.In); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal(err)
			}
			expect(t, "close_notify in HTTP/"+version, !socket.ended, whole)
		}
	}
}

// oneSession offers its session to any server.
type oneSession struct{ session *tls.ClientSessionState }

func (c *oneSession) Get(string) (*tls.ClientSessionState, bool) { return c.session, c.session != nil }
func (c *oneSession) Put(_ string, s *tls.ClientSessionState)    { c.session = s }

func TestSessionsResumeOnAnyWorkerForOneTenant(t *testing.T) {
	t.Parallel()
	n, origin, ca := oneNode(t), harness.NewOrigin(t, "shop", http.StatusOK), harness.NewCA(t)
	n.Deploy("shop", origin.Document(shop))
	// visit leaves its connection open, so that the other worker soon has fewer.
	visit := func(config *tls.Config) (worker string, resumed bool) {
		client := harness.DialWire(t, n.HTTPS).Secure(config)
		id := client.Ask(wireGet(config.ServerName)).Expect(t, http.StatusOK).Header.Get("X-Request-Id")
		return strings.Split(id, "-")[1], client.TLS().DidResume
	}
	var configs []*tls.Config
	for _, version := range tlsVersions {
		config := n.TLSConfig(shop)
		config.MaxVersion, config.ClientSessionCache = version, &oneSession{}
		first, _ := visit(config)
		harness.Eventually(t, "the other worker is chosen", func() error {
			worker, resumed := visit(config)
			if expect(t, "resumed on worker "+worker, resumed, true); worker == first {
				return errors.New("the same worker")
			}
			return nil
		})
		configs = append(configs, config)
	}

	for worker := range 2 {
		n.AwaitReplacement("worker", worker, n.KillProcess("worker", worker))
	}
	for _, config := range configs {
		_, resumed := visit(config)
		expect(t, "resumed on a new worker", resumed, true)
	}

	// The host passes to another tenant, with the very same certificate.
	const host = "moved.test"
	pair, config := ca.Issue(host, "stays.test"), ca.TLSConfig(host)
	config.ClientSessionCache = &oneSession{}
	n.Deploy("first", withCertificate(origin.Document(host), pair))
	visit(config)
	n.Deploy("first", withCertificate(origin.Document("stays.test"), pair))
	n.Deploy("second", withCertificate(origin.Document(host), pair))
	_, resumed := visit(config)
	expect(t, "resumed for another tenant", resumed, false)
}
