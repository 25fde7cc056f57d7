//go:build bench && linux

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bystanders = 200
	// crowdRate is the requests a second to all the bystanders together.
	crowdRate = 400
	// crowdPatience is how long a reply may take before its request counts as lost.
	crowdPatience = 5 * time.Second
	// maxVisits bounds those under way, and maxKept the idle connections to a tenant on a node.
	maxVisits, maxKept = 4000, 2
)

// crowd is the bystanders' visitors. They keep their pace whatever the answers, and never retry.
type crowd struct {
	addresses []string
	stop      func()
	visits    atomic.Int64

	mu       sync.Mutex
	kept     map[door][]*line // that are idle
	outcomes []outcome
}

// door is a tenant on a node.
type door struct {
	address string
	tenant  int
}

type outcome struct {
	began time.Time
	took  time.Duration
	err   error
}

// every calls do at a steady pace, each time on a goroutine of its own. Stop waits for them all.
func every(t *testing.T, interval time.Duration, do func(turn int)) (stop func()) {
	var calls sync.WaitGroup
	began, turns := time.Now(), 0
	halt := background(t, 1, interval, func(int) {
		for ; time.Duration(turns)*interval <= time.Since(began); turns++ {
			turn := turns
			calls.Go(func() { do(turn) })
		}
	})
	stop = func() {
		halt()
		calls.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// gather first opens a kept connection to each tenant on each node, which also loads it there.
func gather(t *testing.T, addresses []string) *crowd {
	c := &crowd{addresses: addresses, kept: map[door][]*line{}}
	t.Cleanup(func() {
		for _, lines := range c.kept {
			for _, l := range lines {
				l.Close()
			}
		}
	})
	for _, address := range addresses {
		for tenant := range bystanders {
			if err := c.visit(door{address, tenant}, true); err != nil {
				t.Fatalf("%s at %s: %v", tenantName(tenant), address, err)
			}
		}
	}
	c.stop = every(t, time.Second/crowdRate, func(turn int) {
		began := time.Now()
		err := c.visit(door{addresses[rand.IntN(len(addresses))], rand.IntN(bystanders)}, turn%2 == 0)
		took := time.Since(began)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outcomes = append(c.outcomes, outcome{began, took, err})
	})
	return c
}

func (c *crowd) visit(d door, keep bool) (err error) {
	defer c.visits.Add(-1)
	if c.visits.Add(1) > maxVisits {
		return errors.New("too many requests are unanswered to make another")
	}
	var l *line
	if keep {
		l = c.idle(d)
	}
	if l == nil {
		// The bystanders' visitors do not share the assailant's address.
		if l, err = dialFrom(net.IPv4(127, 0, 1, byte(1+d.tenant)), d.address); err != nil {
			return err
		}
	}
	reply, err := l.ask(bareRequest(d.tenant))
	if err != nil || reply.closes || !keep {
		l.Close()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.kept[d]) == maxKept {
		l.Close()
	} else {
		c.kept[d] = append(c.kept[d], l)
	}
	return nil
}

// idle passes over connections that were closed before the request was due, as any client does.
func (c *crowd) idle(d door) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.kept[d]) > 0 {
		l := c.kept[d][0]
		if c.kept[d] = c.kept[d][1:]; l.open() {
			return l
		}
		l.Close()
	}
	return nil
}

// period is the outcomes of the requests that began in some stretch of time.
type period []outcome

// between is for a crowd that has stopped.
func (c *crowd) between(from, to time.Time) period {
	return slices.DeleteFunc(slices.Clone(c.outcomes), func(o outcome) bool { return o.began.Before(from) || !o.began.Before(to) })
}

// lost logs the first few.
func (p period) lost(t *testing.T) (count float64) {
	const shown = 3
	for _, o := range p {
		if o.err == nil {
			continue
		}
		if count++; count <= shown {
			t.Logf("lost at %s: %v", o.began.Format("15:04:05.000"), o.err)
		}
	}
	return count
}

// p99 is in milliseconds. A lost request counts as one that took all of the visitor's patience.
func (p period) p99() float64 {
	if len(p) == 0 {
		return math.Inf(1)
	}
	var all []time.Duration
	for _, o := range p {
		if o.err != nil {
			o.took = crowdPatience
		}
		all = append(all, o.took)
	}
	slices.Sort(all)
	return milliseconds(all[len(all)*99/100])
}

// line is a client's HTTP/1.1 connection.
type line struct {
	*net.TCPConn
	in *bufio.Reader
}

// dialFrom lets the kernel choose the source if it is nil.
func dialFrom(source net.IP, address string) (*line, error) {
	dialer := net.Dialer{Timeout: crowdPatience}
	if source != nil {
		dialer.LocalAddr = &net.TCPAddr{IP: source}
		// Or bind would search for a port that no connection has, to anywhere.
		dialer.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) })
		}
	}
	conn, err := dialer.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return &line{conn.(*net.TCPConn), bufio.NewReader(conn)}, nil
}

func (l *line) open() (open bool) {
	raw, err := l.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		open = errors.Is(err, syscall.EAGAIN)
	}) == nil && open
}

type reply struct {
	id     string
	closes bool
}

// ask fails on anything but a whole 200.
func (l *line) ask(request string) (reply, error) {
	_ = l.SetDeadline(time.Now().Add(crowdPatience))
	if _, err := io.WriteString(l, request); err != nil {
		return reply{}, err
	}
	r, err := http.ReadResponse(l.in, nil)
	if err != nil {
		return reply{}, err
	}
	defer r.Body.Close()
	if _, err = io.Copy(io.Discard, r.Body); err == nil && r.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s", r.Status, r.Header.Get("Proxy-Status"))
	}
	return reply{r.Header.Get("X-Request-Id"), r.Close}, err
}

// askOnce asks on a connection of its own.
func askOnce(address, request string) (reply, error) {
	l, err := dialFrom(nil, address)
	if err != nil {
		return reply{}, err
	}
	defer l.Close()
	return l.ask(request)
}
