package httpcache

import (
	"sync"
	"time"

	"lintel/proxy/httpcache/shelf"
)

// clientPatience is how long a client may hold up a fill before another may take it over.
const clientPatience = 250 * time.Millisecond

// lease is a claim that was won, or none. It can be released more than once.
type lease struct {
	end   func()
	timer *time.Timer
}

func (l *lease) take(c shelf.Claim) { *l = lease{end: sync.OnceFunc(c.Release)} }

func (l *lease) held() bool { return l.end != nil }

func (l *lease) release() {
	if l.held() {
		l.resume()
		l.end()
		*l = lease{}
	}
}

// pause says that it is the client that is being waited for. The claim lapses unless resume soon follows.
func (l *lease) pause() {
	if l.timer != nil {
		l.timer.Reset(clientPatience)
	} else if l.held() {
		l.timer = time.AfterFunc(clientPatience, l.end)
	}
}

func (l *lease) resume() {
	if l.timer != nil {
		l.timer.Stop()
	}
}
