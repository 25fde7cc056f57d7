package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// movableOrigin answers as its test says at the time, under two URLs.
type movableOrigin struct {
	urls   [2]string
	status [2]atomic.Int32
}

func newMovableOrigin(t *testing.T) *movableOrigin {
	o := &movableOrigin{}
	for i := range o.urls {
		o.status[i].Store(http.StatusOK)
		o.urls[i] = originServing(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Test-Origin", fmt.Sprint(i))
			w.WriteHeader(int(o.status[i].Load()))
		})
	}
	return o
}

func (*movableOrigin) answer(i, status int) harness.Answer {
	return harness.Answer{Status: status, Origin: fmt.Sprint(i)}
}

func originServing(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func shopAt(url string) string { return fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, shop, url) }

// workingShop is a node that serves shop, and on which the next change bakes until a gate stops it.
func workingShop(t *testing.T) (*harness.Node, *harness.Origin) {
	n, good := oneNode(t), harness.NewOrigin(t, "good", http.StatusOK)
	n.Deploy("shop", good.Document(shop))
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10m"}`).Expect(t, http.StatusOK)
	return n, good
}

func expectStopped(t *testing.T, n *harness.Node, r harness.Rollout, old harness.Answer, reason ...string) {
	t.Helper()
	r = n.AwaitRollout(r.ID, harness.Rollout.Ended)
	expect(t, "state", r.State, "rolled_back")
	expectText(t, r.Reason, reason...)
	expect(t, "afterwards", n.Visit(shop), old)
}

// keepAsking has a client do something a hundred times a second until the test ends, whether or not the last is over.
func keepAsking(t *testing.T, ask func()) {
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	clients.Go(func() {
		room := make(chan struct{}, 200)
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			select {
			case room <- struct{}{}:
				clients.Go(func() { ask(); <-room })
			default:
			}
		}
	})
}

func TestErrorsStopAChangeToATenantThatWasIdle(t *testing.T) {
	t.Parallel()
	n, good := workingShop(t)
	broken := harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	rollout := n.Put("shop", broken.Document(shop))
	n.AwaitAnswer(shop, broken.Answer())
	harness.StartTraffic(t, shop, n)
	expectStopped(t, n, rollout, good.Answer(), "served in turn", "the new revision failed")
}

func TestARemovedRouteIsStopped(t *testing.T) {
	t.Parallel()
	n, good := workingShop(t)
	harness.StartTraffic(t, shop, n).Await(n, good.Answer(), 30)
	rollout := n.Put("shop", fmt.Sprintf("{hosts: [%s], origins: [%q], routes: [{paths: [/api/*]}]}", shop, good.URL))
	expectStopped(t, n, rollout, good.Answer(), "no successful answer", "?expect=errors")
}

func TestASlowOrSilentOriginIsStopped(t *testing.T) {
	t.Parallel()
	for name, delay := range map[string]time.Duration{"slow": 850 * time.Millisecond, "silent": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, good := workingShop(t)
			slow := originServing(t, func(http.ResponseWriter, *http.Request) {
				select {
				case <-time.After(delay):
				case <-t.Context().Done():
				}
			})
			keepAsking(t, func() { n.Visit(shop) })
			expectStopped(t, n, n.Put("shop", shopAt(slow)), good.Answer(), "the new revision took over")
		})
	}
}

func TestAnOutageInTheLastRingIsNotBlamedOnTheChange(t *testing.T) {
	t.Parallel()
	c, o := harness.NewCluster(t, 2), newMovableOrigin(t)
	last := c.Leader()
	last.Deploy("shop", shopAt(o.urls[0]))
	last.Do(http.MethodPatch, "/v1/policy", `{"wave_bake": "10m"}`).Expect(t, http.StatusOK)
	traffic := harness.StartTraffic(t, shop, c.Nodes...)
	traffic.Await(last, o.answer(0, http.StatusOK), 30)

	rollout := last.Put("shop", shopAt(o.urls[1]))
	traffic.Await(last, o.answer(1, http.StatusOK), 10)
	o.status[0].Store(http.StatusInternalServerError)
	o.status[1].Store(http.StatusInternalServerError)
	t.Log("the old revision is served again, and fails as well")
	traffic.Await(last, o.answer(0, http.StatusInternalServerError), 5)
	last.Do(http.MethodPatch, "/v1/policy", `{"wave_bake": "1s"}`).Expect(t, http.StatusOK)
	rollout = last.AwaitRollout(rollout.ID, harness.Rollout.Ended)
	expect(t, "the end", rollout.State+rollout.Reason, "complete")
}

func TestAClientCannotForceARollback(t *testing.T) {
	t.Parallel()
	n, o := oneNode(t), newMovableOrigin(t)
	n.Deploy("shop", shopAt(o.urls[0]))
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10m"}`).Expect(t, http.StatusOK)
	traffic := harness.StartTraffic(t, shop, n)
	traffic.Await(n, o.answer(0, http.StatusOK), 30)
	rollout := n.Put("shop", shopAt(o.urls[1]))
	traffic.Await(n, o.answer(1, http.StatusOK), 1)

	const head = " HTTP/1.1\r\nHost: " + shop + "\r\nConnection: close\r\n"
	for _, request := range []string{
		"GET /missing" + head + "\r\n",
		"POST /" + head + "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
		"GET /" + head + "CDN-Loop: " + strings.Repeat("lintel; node=a, ", 8) + "\r\n\r\n",
	} {
		keepAsking(t, func() {
			if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.HTTP); err == nil {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(harness.Patience))
				_, _ = io.WriteString(conn, request)
				_, _ = io.Copy(io.Discard, conn)
			}
		})
	}
	t.Log("the 404s raise a suspicion, and then fall on the old revision too")
	traffic.Await(n, o.answer(0, http.StatusOK), 3)
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "2s"}`).Expect(t, http.StatusOK)
	rollout = n.AwaitRollout(rollout.ID, harness.Rollout.Ended)
	expect(t, "the end", rollout.State+rollout.Reason, "complete")
}

func TestAnUnreachableOriginIsFoundWithNoTraffic(t *testing.T) {
	t.Parallel()
	n, good := oneNode(t), harness.NewOrigin(t, "good", http.StatusOK)
	nobody := "http://" + harness.Reserve(t).HTTP
	warnings := func(r harness.Response) string {
		return fmt.Sprint(harness.Decode[struct{ Warnings []string }](t, r.Expect(t, http.StatusOK)).Warnings)
	}

	t.Log("a new tenant ships, with a warning")
	expectText(t, warnings(n.Do(http.MethodPut, "/v1/tenants/shop?wait=true", shopAt(nobody))), nobody, "refuses connections")
	expect(t, "warnings of its fix", warnings(n.Do(http.MethodPut, "/v1/tenants/shop?wait=true", good.Document(shop))), "[]")

	t.Log("a working tenant is not pointed at it")
	expectStopped(t, n, n.Put("shop", shopAt(nobody)), good.Answer(), nobody, "the old revision's origins answer")
	expect(t, "requests to the origin, which are that one visit", good.Requests(), 1)

	t.Log("unless that is meant")
	expectText(t, warnings(n.Do(http.MethodPut, "/v1/tenants/shop?wait=true&expect=errors", shopAt(nobody))), nobody)
}

func TestExpectedErrorsShip(t *testing.T) {
	t.Parallel()
	n, good := workingShop(t)
	closed := harness.NewOrigin(t, "closed", http.StatusServiceUnavailable)
	traffic := harness.StartTraffic(t, shop, n)
	traffic.Await(n, good.Answer(), 30)
	rollout := harness.Decode[harness.Rollout](t, n.Do(http.MethodPut, "/v1/tenants/shop?expect=errors", closed.Document(shop)))
	traffic.Await(n, closed.Answer(), 100)
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	expect(t, "state", n.AwaitRollout(rollout.ID, harness.Rollout.Ended).State, "complete")
	expect(t, "afterwards", n.Visit(shop), closed.Answer())
}

func TestErrorsThatBeginInTheSoakAreUndone(t *testing.T) {
	t.Parallel()
	c, o := harness.NewCluster(t, 2), newMovableOrigin(t)
	n := c.Leader()
	n.Deploy("shop", shopAt(o.urls[0]))
	traffic := harness.StartTraffic(t, shop, c.Nodes...)
	traffic.Await(n, o.answer(0, http.StatusOK), 30)
	rollout := n.Deploy("shop", shopAt(o.urls[1]))
	traffic.Await(n, o.answer(1, http.StatusOK), 30)

	o.status[1].Store(http.StatusInternalServerError)
	n.AwaitRollout(rollout.ID, func(r harness.Rollout) bool { return len(r.Failed) > 0 })
	for _, n := range c.Nodes {
		harness.Eventually(t, n.Name+" is back on the old revision", func() error {
			for range 20 {
				if answer := n.Visit(shop); answer != o.answer(0, http.StatusOK) {
					return fmt.Errorf("it answers %v", answer)
				}
			}
			return nil
		})
	}
}
