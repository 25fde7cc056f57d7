package share

import (
	"os"
	"sync/atomic"
	"time"
)

// probe measures what a request meets before its first byte is read: the wait for the poller, and then
// for a core. It does so by sending a byte through a pipe.
type probe struct {
	pipe    *os.File // nil if there is none
	origin  time.Time
	sent    atomic.Int64 // when, since origin; 0 once the byte has arrived
	transit atomic.Int64 // of the last byte
	token   [1]byte
}

func startProbe() *probe {
	p := &probe{origin: time.Now()}
	out, in, err := os.Pipe()
	if err != nil {
		return p
	}
	p.pipe = in
	go func() {
		defer out.Close()
		for token := make([]byte, 1); ; p.sent.Store(0) {
			if _, err := out.Read(token); err != nil {
				return
			}
			p.transit.Store(int64(time.Since(p.origin)) - p.sent.Load())
		}
	}()
	return p
}

// next returns how long the last byte took, or has taken so far, and sends another if it has arrived.
func (p *probe) next() time.Duration {
	now := time.Since(p.origin)
	if sent := p.sent.Load(); sent != 0 {
		return now - time.Duration(sent)
	}
	transit := time.Duration(p.transit.Load())
	if p.pipe != nil {
		p.sent.Store(int64(now))
		if _, err := p.pipe.Write(p.token[:]); err != nil {
			p.sent.Store(0)
		}
	}
	return transit
}

func (p *probe) stop() {
	if p.pipe != nil {
		_ = p.pipe.Close()
	}
}
