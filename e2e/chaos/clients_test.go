package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	// A client keeps to one node, so that a node which does not answer holds up no other's.
	clientsPerNode = 2
	clientPause    = 50 * time.Millisecond // on average
	// steady is the tenant that visitors ask for. It changes, but is never deleted.
	steady   = "steady"
	idPrefix = "write-"
)

// Some tenants are fought over, and some left alone for long enough that their rollouts complete.
var (
	tenants  = []string{"hot", "warm", "cool", steady}
	tenantOf = []int{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3}
	writes   = []verb{put, put, replace, replace, replace, create, remove}
)

// idIn finds a write's id in a text, or returns "".
func idIn(text string) string {
	_, rest, found := strings.Cut(text, idPrefix)
	if !found {
		return ""
	}
	return idPrefix + strings.TrimSuffix(rest, strings.TrimLeft(rest, "0123456789"))
}

// startOrigin returns the URL of an origin that answers with the path that it was asked for.
func startOrigin(t *testing.T, host string) string {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String()
}

// document makes a tenant whose every answer has the id in it, padded with so many KiB of labels.
func document(tenant, origin, id string, padding int) string {
	labels := make([]string, padding)
	for i := range labels {
		labels[i] = fmt.Sprintf(`"pad%d": %q`, i, strings.Repeat("x", 1<<10))
	}
	return fmt.Sprintf(`{"hosts": ["%s.test"], "origins": [%q], "labels": {%s}, "routes": [{"name": "all", "paths": ["/*"], "origin_path": "/%s/"}]}`,
		tenant, origin, strings.Join(labels, ","), id)
}

// clients call the admin API, and keep the history.
type clients struct {
	t      *testing.T
	origin string
	// padding makes documents large, so that they soon need more of a disk that is full.
	padding      atomic.Int64
	ids          atomic.Int64
	acknowledged atomic.Int64

	mu      sync.Mutex
	history []operation
}

func (c *clients) run(ctx context.Context, client int, n *harness.Node, random *rand.Rand) {
	const callsPerWrite = 16
	seen := map[string]int{}
	for ctx.Err() == nil {
		o := operation{client: client, tenant: tenants[tenantOf[random.IntN(len(tenantOf))]], verb: get}
		if random.IntN(callsPerWrite) == 0 {
			o.verb = writes[random.IntN(len(writes))]
		}
		switch {
		case o.verb == remove && o.tenant == steady:
			o.verb = put
		case o.verb == replace:
			o.against = seen[o.tenant]
		}
		if o = c.call(n, o); o.verb == get && o.outcome == done {
			seen[o.tenant] = o.result.number
		}
		time.Sleep(time.Duration(random.Int64N(int64(2 * clientPause))))
	}
}

// call makes an operation once, and records it.
func (c *clients) call(n *harness.Node, o operation) operation {
	var body string
	var headers []string
	if o.verb != get {
		o.id = fmt.Sprint(idPrefix, c.ids.Add(1))
		headers = append(headers, "From: "+o.id)
	}
	method, _, _ := strings.Cut(string(o.verb), " ")
	if method == http.MethodPut {
		body = document(o.tenant, c.origin, o.id, int(c.padding.Load()))
	}
	switch o.verb {
	case replace:
		headers = append(headers, fmt.Sprintf(`If-Match: "%d"`, o.against))
	case create:
		headers = append(headers, "If-None-Match: *")
	}

	o.began = time.Now()
	r, err := n.Try(method, "/v1/tenants/"+o.tenant, body, headers...)
	o.ended, o.outcome = time.Now(), unknown
	switch {
	case err != nil, r.Status >= http.StatusInternalServerError, r.Header.Get("Lintel-Stale") != "":
	case r.Status == http.StatusOK && o.verb == get:
		o.outcome, o.result.value = done, idIn(r.Body)
		o.result.number, _ = strconv.Atoi(strings.Trim(r.Header.Get("ETag"), `"`))
	case r.Status == http.StatusAccepted:
		o.outcome = done
		c.acknowledged.Add(1)
	case r.Status == http.StatusPreconditionFailed, r.Status == http.StatusNotFound && method != http.MethodPut:
		o.outcome = refused
	case r.Status == http.StatusOK && o.verb == remove: // its deletion is already on its way
		o.outcome = refused
	default:
		c.t.Errorf("%v answered %v with %v", n, o, r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = append(c.history, o)
	return o
}

// visit asks a node for a tenant's front page, on a new connection.
func visit(t *testing.T, n *harness.Node, tenant string) (harness.Response, error) {
	return harness.NewAPI(t, n.HTTP).Try(http.MethodGet, "/", "", "Host: "+tenant+".test")
}

// visitor keeps asking one node for the steady tenant, and never tries a request again.
type visitor struct {
	// outages is odd while all of the node is killed or paused. No other fault excuses a failure.
	outages        atomic.Int64
	served, failed int
}

func (v *visitor) run(ctx context.Context, t *testing.T, n *harness.Node) {
	const maxShown = 5
	for ; ctx.Err() == nil; time.Sleep(clientPause) {
		before := v.outages.Load()
		r, err := visit(t, n, steady)
		switch {
		case before%2 == 1 || v.outages.Load() != before:
		case err == nil && r.Status == http.StatusOK && idIn(r.Body) != "":
			v.served++
		default:
			if v.failed++; v.failed <= maxShown {
				t.Errorf("%v was up, and failed a request: %v %v", n, r, err)
			}
		}
	}
}
