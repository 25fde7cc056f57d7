package spill

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const patience = 20 * time.Second

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func credentials(secret string) *Credentials {
	return must(must(DeriveKey([]byte(secret))).Credentials())
}

func request() Request {
	return Request{Host: "a.test", Client: netip.MustParseAddrPort("[2001:db8::1]:4711"), TLS: true}
}

func pair(t *testing.T) (a, b *net.TCPConn) {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer l.Close()
	a, b = must(net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))), must(l.AcceptTCP())
	for _, c := range []*net.TCPConn{a, b} {
		t.Cleanup(func() { _ = c.Close() })
	}
	return a, b
}

// meeting is how the two ends of a hop fared.
type meeting struct {
	near, far       *Hop
	nearErr, farErr error
	judged          []Request
}

func meet(t *testing.T, near, far *Credentials, verdict Verdict) (m meeting) {
	a, b := pair(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var both sync.WaitGroup
	both.Go(func() { m.near, m.nearErr = near.Offer(ctx, a, request()) })
	m.far, m.farErr = far.Answer(ctx, b, func(r Request) Verdict {
		m.judged = append(m.judged, r)
		return verdict
	})
	both.Wait()
	return m
}

func TestTheRequestAndTheVerdictCross(t *testing.T) {
	m := meet(t, credentials("ours"), credentials("ours"), NoBetter)
	if !slices.Equal(m.judged, []Request{request()}) || !errors.Is(m.nearErr, NoBetter) || m.near != nil || m.far != nil {
		t.Errorf("%+v", m)
	}
}

func TestEachEndMustProveTheKey(t *testing.T) {
	trusting := func(change func(*tls.Config)) *Credentials {
		c := credentials("theirs")
		c.config.VerifyConnection = nil
		change(c.config)
		return c
	}
	ours := credentials("ours")
	for name, stranger := range map[string]*Credentials{
		"another key":    trusting(func(*tls.Config) {}),
		"no certificate": trusting(func(c *tls.Config) { c.Certificates = nil }),
		"our certificate without its key": trusting(func(c *tls.Config) {
			c.Certificates[0].Certificate = ours.config.Certificates[0].Certificate
		}),
	} {
		for _, m := range []meeting{meet(t, stranger, ours, Accepted), meet(t, ours, stranger, Accepted)} {
			if len(m.judged) > 0 || m.nearErr == nil || m.farErr == nil {
				t.Errorf("%s: %+v", name, m)
			}
		}
	}
}

func TestARequestMustNameItsClient(t *testing.T) {
	for _, message := range [][]byte{must(Request{Host: "a.test"}.encode()), {0, 0}, {0, 2, 1, 200}} {
		if r, err := readRequest(bytes.NewReader(message)); !errors.Is(err, errMalformed) {
			t.Errorf("%v gave %+v, %v", message, r, err)
		}
	}
}

// spliced joins a client to a worker over a hop. ended returns once both ends of that have finished.
func spliced(t *testing.T, preread string, abandonedLimit time.Duration) (client, worker *net.TCPConn, ended func()) {
	m := meet(t, credentials("ours"), credentials("ours"), Accepted)
	client, accepted := pair(t)
	worker, inner := pair(t)
	_, _ = client.SetDeadline(time.Now().Add(patience)), worker.SetDeadline(time.Now().Add(patience))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var moved atomic.Uint64
	var ends sync.WaitGroup
	near := &splice{hop: m.near, socket: accepted, client: accepted, worker: m.near.conn, moved: &moved, abandonedLimit: abandonedLimit}
	ends.Go(func() { near.run(ctx, []byte(preread)) })
	ends.Go(func() { m.far.JoinWorker(ctx, inner, &moved) })
	return client, worker, func() {
		defer cancel()
		if ends.Wait(); ctx.Err() != nil {
			t.Error("the hop did not end by itself")
		}
	}
}

func TestEitherSideMayFinishFirstAndStillListen(t *testing.T) {
	text := make([]byte, 1<<20)
	must(rand.Read(text))
	tell := func(from, to *net.TCPConn, before string) {
		go func() {
			_, _ = from.Write(text)
			_ = from.CloseWrite()
		}()
		if got, err := io.ReadAll(to); string(got) != before+string(text) || err != nil {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	}
	client, worker, ended := spliced(t, "head", time.Hour)
	tell(client, worker, "head")
	tell(worker, client, "")
	ended()

	client, worker, ended = spliced(t, "head", time.Hour)
	tell(worker, client, "")
	tell(client, worker, "head")
	ended()
}

func TestAResetArrivesAsAReset(t *testing.T) {
	for _, byWorker := range []bool{false, true} {
		quitter, other, ended := spliced(t, "", time.Hour)
		if byWorker {
			quitter, other = other, quitter
		}
		_, _ = quitter.SetLinger(0), quitter.Close()
		if _, err := io.ReadAll(other); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("by the worker: %v; the other side's read ended with %v", byWorker, err)
		}
		ended()
	}
}

func TestAClientThatOutstaysItsWorkerIsLetGo(t *testing.T) {
	client, worker, ended := spliced(t, "", time.Millisecond)
	must(io.WriteString(worker, "bye"))
	_ = worker.Close()
	ended()
	if got, err := io.ReadAll(client); string(got) != "bye" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNodesAreRankedByDistanceThenStrain(t *testing.T) {
	want := []Node{
		{ID: "c", Distance: SameZone},
		{ID: "e", Distance: SameZone, Strain: 3},
		{ID: "a", Distance: SameRegion},
		{ID: "d", Distance: Elsewhere},
		{ID: "b", Distance: SameZone, Strain: MaxStrain},
	}
	given := slices.Clone(want)
	slices.Reverse(given)
	if got := Rank(given, "a.test"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	firsts := map[string]int{}
	for i := range 300 {
		firsts[Rank([]Node{{ID: "a"}, {ID: "b"}, {ID: "c"}}, strconv.Itoa(i)+".test")[0].ID]++
	}
	if min(firsts["a"], firsts["b"], firsts["c"]) < 60 {
		t.Errorf("hosts are spread over equal nodes as %v", firsts)
	}
}
