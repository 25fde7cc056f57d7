package origin

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lintel/proxy/guard"
)

const (
	// An answer is asked for again in the background after refreshAfter. After staleAfter a request
	// waits for the new one, but only until the look-up is staleWait old.
	refreshAfter  = 4 * time.Second
	staleAfter    = 8 * time.Second
	staleWait     = time.Second
	lookupTimeout = 10 * time.Second
	maxAddresses  = 32
	// stagger is the head start that each address has on the next (RFC 8305).
	stagger = 250 * time.Millisecond
)

// Resolver finds a name's addresses, as a *net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// host is where an origin listens. Its name is looked up only as requests need it.
type host struct {
	pool    *Pool
	name    string
	port    uint16
	fence   *guard.Fence
	literal bool // the name is an address
	answer  atomic.Pointer[answer]

	mu     sync.Mutex
	lookup *lookup // nil unless one is running
}

// answer never changes.
type answer struct {
	addresses []netip.Addr // the last that were found
	err       error        // why there are none
	checked   time.Time
}

type lookup struct {
	began time.Time
	done  chan struct{}
}

func newHost(p *Pool, name string, port uint16) *host {
	h, first := &host{pool: p, name: name, port: port}, &answer{}
	if address, err := netip.ParseAddr(name); err == nil {
		h.literal, first.addresses = true, []netip.Addr{address}
	}
	h.answer.Store(first)
	return h
}

// refresh keeps the answer recent, if there is one.
func (h *host) refresh() {
	if h == nil || h.literal {
		return
	}
	a := h.answer.Load()
	age := time.Since(a.checked)
	if age < refreshAfter || len(a.addresses) == 0 {
		return
	}
	l := h.lookUp()
	if wait := staleWait - time.Since(l.began); age > staleAfter && wait > 0 {
		limit := time.NewTimer(wait)
		defer limit.Stop()
		select {
		case <-l.done:
		case <-limit.C:
		}
	}
}

// has reports whether a connection to address may take new requests.
func (h *host) has(address netip.Addr) bool {
	return h == nil || h.literal || slices.Contains(h.answer.Load().addresses, address)
}

// lookUp starts a look-up, unless one is running.
func (h *host) lookUp() *lookup {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lookup != nil {
		return h.lookup
	}
	l := &lookup{began: time.Now(), done: make(chan struct{})}
	h.lookup = l
	go func() {
		h.answer.Store(h.ask())
		h.mu.Lock()
		h.lookup = nil
		h.mu.Unlock()
		close(l.done)
	}()
	return l
}

func (h *host) ask() *answer {
	ctx, cancel := context.WithTimeout(h.pool.life, lookupTimeout)
	defer cancel()
	found, err := h.pool.config.Resolver.LookupNetIP(ctx, "ip", h.name)
	if err == nil && len(found) > 0 {
		return &answer{addresses: alternate(found), checked: time.Now()}
	}
	failure := &net.DNSError{Name: h.name, Err: "no address", IsTimeout: ctx.Err() != nil}
	if err != nil {
		failure.Err = err.Error()
	}
	return &answer{addresses: h.answer.Load().addresses, err: failure, checked: time.Now()}
}

// alternate has the families take turns, so that one which is broken delays the other little.
func alternate(found []netip.Addr) []netip.Addr {
	var first, second, all []netip.Addr
	for _, address := range found {
		if address = address.Unmap(); address.Is4() == found[0].Unmap().Is4() {
			first = append(first, address)
		} else {
			second = append(second, address)
		}
	}
	for i := range max(len(first), len(second)) {
		if i < len(first) {
			all = append(all, first[i])
		}
		if i < len(second) {
			all = append(all, second[i])
		}
	}
	return slices.Clone(all[:min(len(all), maxAddresses)])
}

func (h *host) addresses(ctx context.Context) ([]netip.Addr, error) {
	if a := h.answer.Load(); len(a.addresses) > 0 {
		return a.addresses, nil
	}
	select {
	case <-h.lookUp().done:
	case <-ctx.Done():
		return nil, &net.DNSError{Name: h.name, Err: ctx.Err().Error(), IsTimeout: true}
	}
	a := h.answer.Load()
	if len(a.addresses) == 0 {
		return nil, a.err
	}
	return a.addresses, nil
}

// dial returns the first connection that any of the addresses accepts.
func (h *host) dial(ctx context.Context, addresses []netip.Addr) (net.Conn, error) {
	if len(addresses) == 1 {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addresses[0], h.port).String())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes := make(chan outcome)
	for started, failed := 0, 0; ; {
		var next <-chan time.Time
		if started < len(addresses) {
			one := addresses[started : started+1]
			started, next = started+1, time.After(stagger)
			go func() {
				conn, err := h.dial(ctx, one)
				select {
				case outcomes <- outcome{conn, err}:
				case <-ctx.Done():
					if err == nil {
						_ = conn.Close()
					}
				}
			}()
		}
		select {
		case o := <-outcomes:
			if failed++; o.err == nil || failed == len(addresses) {
				return o.conn, o.err
			}
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func addressOf(conn net.Conn) netip.Addr {
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return remote.AddrPort().Addr().Unmap()
}
