//go:build bench && linux

package bench

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	lintel  = "Lintel"
	nginx   = "nginx"
	haproxy = "HAProxy"
	caddy   = "Caddy"

	host      = "localhost"
	smallSize = 1 << 10
	largeSize = 100 << 20
)

// contender is a proxy in front of the origin.
type contender struct {
	name string
	harness.Addresses
	group
}

// site is what every contender serves: one host, one certificate, one origin.
type site struct{ origin, certificate, key string }

func contenderNames() []string {
	return slices.DeleteFunc([]string{lintel, nginx, haproxy, caddy}, func(name string) bool {
		return *only != "" && !slices.Contains(strings.Split(strings.ToLower(*only), ","), strings.ToLower(name))
	})
}

func (s site) start(t *testing.T, name string) contender {
	c, dir := contender{name: name, Addresses: harness.Reserve(t)}, harness.Dir(t)
	fill := strings.NewReplacer("$HTTPS", c.HTTPS, "$HTTP", c.HTTP, "$ORIGIN", s.origin).Replace
	keys := s.certificate + s.key
	switch name {
	case lintel:
		c.Addresses, c.group = s.startLintel(t)
	case nginx:
		c.group = launchNginx(t, measuredCore, dir, fill(nginxProxy), map[string]string{"site.pem": keys})
	case haproxy:
		c.group = launch(t, measuredCore, dir, map[string]string{"site.pem": keys, "config": fill(haproxyConfig)}, "haproxy", "-db", "-f", "config")
	case caddy:
		fill = strings.NewReplacer("$HTTPS", port(c.HTTPS), "$HTTP", port(c.HTTP), "$ORIGIN", s.origin).Replace
		c.group = launch(t, measuredCore, dir, map[string]string{"site.pem": keys, "Caddyfile": fill(caddyfile)}, "caddy", "run")
	}
	awaitAnswer(t, c.HTTP)
	return c
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func (s site) startLintel(t *testing.T) (harness.Addresses, group) {
	n := harness.NewNode(t, "bench", harness.Workers(8)) // the default
	onCore(t, measuredCore, n.Start)
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	n.Deploy("bench", fmt.Sprintf(`{"hosts": [%q], "origins": ["http://%s"], "tls": {"certificate": %q, "key": %q}}`, host, s.origin, s.certificate, s.key))
	id, err := syscall.Getpgid(n.PID("node", 0))
	if err != nil {
		t.Fatal(err)
	}
	return n.Addresses, group(id)
}

func awaitAnswer(t *testing.T, address string) {
	harness.Eventually(t, address+" answers", func() error {
		if answer := harness.Visit(address, host, "/"); answer.Status != http.StatusOK {
			return errors.New(answer.String())
		}
		return nil
	})
}

// newSite starts the origin: nginx, which is quick enough not to be what is measured.
func newSite(t *testing.T) site {
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n != largeSize {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(sink.Close)
	s, dir := site{origin: harness.Reserve(t).HTTP}, harness.Dir(t)
	config := strings.NewReplacer("$ORIGIN", s.origin, "$SINK", sink.URL, "$SMALL", strings.Repeat("x", smallSize)).Replace(nginxOrigin)
	launchNginx(t, loadCore, dir, config, map[string]string{"large": ""})
	if err := os.Truncate(filepath.Join(dir, "large"), largeSize); err != nil {
		t.Fatal(err)
	}
	awaitAnswer(t, s.origin)

	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = host
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	encodedKey, _ := x509.MarshalPKCS8PrivateKey(key)
	s.certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	s.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
	return s
}

func launchNginx(t *testing.T, core int, dir, server string, files map[string]string) group {
	files["nginx.conf"] = nginxConfig("master_process off;", server)
	return launch(t, core, dir, files, nginxCommand(dir)...)
}

func nginxConfig(processes, servers string) string {
	if os.Geteuid() == 0 { // it then looks up its default user, which some systems lack
		processes += " user root;"
	}
	return fmt.Sprintf(nginxFrame, processes, servers)
}

func nginxCommand(dir string) []string {
	return []string{"nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr"}
}

// The peers keep connections to the origin, stream bodies, log nothing, and add
// the forwarding headers that they are commonly given.
const (
	nginxFrame = `daemon off; pid nginx.pid; %s
worker_rlimit_nofile 16384;
events { worker_connections 16000; }
http {
	access_log off; keepalive_requests 100000000; sendfile on; client_max_body_size 0;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	proxy_http_version 1.1; proxy_request_buffering off; proxy_max_temp_file_size 0;
	client_body_buffer_size 64k; proxy_buffer_size 64k; proxy_buffers 4 64k;
	%s
}`

	nginxOrigin = `server {
		listen $ORIGIN backlog=4096;
		location / { default_type text/plain; return 200 $SMALL; }
		location = /large { root .; }
		location = /upload { proxy_pass $SINK; }
	}`

	nginxProxy = `upstream origin { server $ORIGIN; keepalive 256; keepalive_requests 100000000; }
	server {
		listen $HTTP backlog=4096;
		listen $HTTPS ssl backlog=4096;
		http2 on;
		ssl_certificate site.pem; ssl_certificate_key site.pem;
		location / {
			proxy_pass http://origin;
			proxy_set_header Connection "";
			proxy_set_header Host $host;
			proxy_set_header X-Forwarded-For $remote_addr;
			proxy_set_header X-Forwarded-Host $host;
			proxy_set_header X-Forwarded-Proto $scheme;
		}
	}`

	haproxyConfig = `global
	nbthread 1
	maxconn 10500
	no strict-limits
defaults
	mode http
	option forwardfor
	http-reuse always
	timeout connect 10s
	timeout client 75s
	timeout server 60s
listen site
	bind $HTTP
	bind $HTTPS ssl crt site.pem alpn h2,http/1.1
	http-request set-header X-Forwarded-Host %[req.hdr(host)]
	http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
	server origin $ORIGIN
`

	caddyfile = `{
	admin off
	auto_https off
	default_bind 127.0.0.1
	servers {
		protocols h1 h2
	}
}
(proxy) {
	reverse_proxy $ORIGIN {
		transport http {
			keepalive_idle_conns_per_host 256
		}
	}
}
http://localhost:$HTTP {
	import proxy
}
https://localhost:$HTTPS {
	tls site.pem site.pem
	import proxy
}
`
)
