//go:build bench && linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	peerRounds   = 3 // fewer than Lintel's, since each takes up to a minute
	peerPatience = 3 * time.Minute
)

// roster is what a peer serves: many tenants on one origin, of which the last is moved to another.
type roster struct {
	harness.Addresses
	size         int
	origin, next string // host:port
}

// peers measures each peer's start, idle memory and reload, for Lintel's rows to stand beside.
func (e *estate) peers(t *testing.T) {
	m, next := e.history[e.size], harness.NewOrigin(t, "next", http.StatusOK)
	for _, name := range e.results.names {
		for i := 0; name != lintel && i < min(*rounds, peerRounds); i++ {
			t.Run(name, func(t *testing.T) {
				c := roster{harness.Reserve(t), e.size, strings.TrimPrefix(e.origin.URL, "http://"), strings.TrimPrefix(next.URL, "http://")}
				dir := harness.Dir(t)
				command := c.command(name, dir)
				require(t, command[0])
				write(t, dir, c.files(name, c.origin))

				tenant, began := rand.IntN(e.size), time.Now()
				g := launch(t, anyCore, dir, nil, command...)
				start := timeUntil(t, began, peerPatience, func() error { return visit(c.HTTP, tenant, e.origin) })
				idle := g.idleMemory(t)

				write(t, dir, c.files(name, c.next))
				began = time.Now()
				c.reload(t, name, g)
				change := timeUntil(t, began, peerPatience, func() error { return visit(c.HTTP, e.size-1, next) })

				t.Logf("start %s ms, idle %s MiB, one change %s ms", round(start), round(idle), round(change))
				for measure, result := range map[string]float64{startTime: start, idleSize: idle, changeTime: change} {
					m[measure][name] = append(m[measure][name], result)
				}
			})
		}
	}
}

func (c roster) command(name, dir string) []string {
	switch name {
	case nginx:
		return nginxCommand(dir)
	case haproxy:
		return []string{"haproxy", "-W", "-db", "-f", "config"}
	default:
		return []string{"caddy", "run", "--config", "caddy.json"}
	}
}

func (c roster) reload(t *testing.T, name string, g group) {
	if name == caddy {
		path := fmt.Sprintf("/config/apps/http/servers/edge/routes/%d/handle/0/upstreams/0/dial", c.size-1)
		harness.NewAPI(t, c.Admin).Do(http.MethodPatch, path, fmt.Sprintf("%q", c.next), "Content-Type: application/json").Expect(t, http.StatusOK)
	} else if err := syscall.Kill(int(g), map[string]syscall.Signal{nginx: syscall.SIGHUP, haproxy: syscall.SIGUSR2}[name]); err != nil {
		t.Fatal(err)
	}
}

// files is a peer's configuration, in which the last tenant has the origin last.
func (c roster) files(name, last string) map[string]string {
	each := func(separator, pattern string) string {
		parts := make([]string, c.size)
		for i := range parts {
			origin := c.origin
			if i == c.size-1 {
				origin = last
			}
			parts[i] = fmt.Sprintf(pattern, tenantName(i), tenantHost(i), origin, c.HTTP, port(origin))
		}
		return strings.Join(parts, separator) + "\n"
	}
	switch name {
	case nginx:
		servers := fmt.Sprintf(nginxRoster, 4*c.size, c.HTTP, c.origin, port(c.origin), c.next, port(c.next))
		return map[string]string{"nginx.conf": nginxConfig("worker_processes auto;", servers+each("\n", nginxTenant))}
	case haproxy:
		return map[string]string{"config": fmt.Sprintf(haproxyRoster, c.HTTP) + each("\n", haproxyTenant), "hosts.map": each("\n", "%[2]s %[1]s")}
	default:
		return map[string]string{"caddy.json": fmt.Sprintf(caddyRoster, c.Admin, c.HTTP, each(",\n", caddyTenant))}
	}
}

// Each peer is spared what is known to be slow. nginx has one upstream for each origin, since it searches
// them in a list, and a hash that needs no tuning. HAProxy finds the backend in a map, and checks no
// health. Caddy is given JSON, and saves no copy of it.
const (
	nginxRoster = `server_names_hash_max_size %d; server_names_hash_bucket_size 512;
	proxy_set_header Connection ""; proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;
	server { listen %s default_server backlog=4096; return 404; }
	upstream origin%[4]s { server %[3]s; keepalive 256; }
	upstream origin%[6]s { server %[5]s; keepalive 256; }
`
	nginxTenant = `server { listen %[4]s; server_name %[2]s; location / { proxy_pass http://origin%[5]s; } }`

	haproxyRoster = `global
	maxconn 4096
	no strict-limits
defaults
	mode http
	timeout connect 10s
	timeout client 75s
	timeout server 60s
frontend edge
	bind %s
	option forwardfor
	use_backend %%[req.hdr(host),lower,map_str(hosts.map)]
`
	haproxyTenant = "backend %[1]s\n\tserver origin %[3]s"

	caddyRoster = `{"admin": {"listen": %q, "config": {"persist": false}},
"apps": {"http": {"servers": {"edge": {"listen": [%q], "automatic_https": {"disable": true}, "routes": [%s]}}}}}`
	caddyTenant = `{"match": [{"host": [%[2]q]}], "handle": [{"handler": "reverse_proxy", "upstreams": [{"dial": %[3]q}]}], "terminal": true}`
)
