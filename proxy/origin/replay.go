package origin

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"lintel/proxy/exchange"
)

// maxReplay is the largest body that is kept, so that it can be sent again.
const maxReplay = 64 << 10

// replay is a request's body that remembers what has been read of it. It implements exchange.Body.
type replay struct {
	source exchange.Body
	kept   []byte
	read   int   // of kept, since the last rewind
	err    error // how the source ended
	lost   bool  // more was read than is kept
	ended  atomic.Bool
}

// replays lends out replays with their storage.
type replays struct{ free sync.Pool }

// keep wraps source, and reads as much of it as there is without waiting.
func (p *replays) keep(source exchange.Body) (*replay, error) {
	r, ok := p.free.Get().(*replay)
	if !ok {
		r = &replay{}
	}
	for r.source = source; r.err == nil && len(r.kept) < maxReplay && source.Ready(); {
		r.kept = append(r.kept, r.pull()...)
	}
	if r.err != nil && !r.ended.Load() {
		return r, &exchange.BodyError{Err: r.err}
	}
	return r, nil
}

func (p *replays) giveBack(r *replay) {
	if r != nil {
		*r = replay{kept: r.kept[:0]}
		p.free.Put(r)
	}
}

func (r *replay) pull() []byte {
	piece, err := r.source.Next()
	if r.err = err; errors.Is(err, io.EOF) {
		r.ended.Store(true)
	}
	return piece
}

// rewind reports whether the body can be read from its start again. Nobody may be reading it.
func (r *replay) rewind() bool {
	r.read = 0
	return !r.lost && (r.ended.Load() || r.err == nil)
}

func (r *replay) Next() ([]byte, error) {
	if piece := r.kept[r.read:]; len(piece) > 0 {
		r.read = len(r.kept)
		return piece, nil
	}
	if r.err != nil {
		return nil, r.err
	}
	piece := r.pull()
	if r.lost = r.lost || len(piece) > 0 && len(r.kept)+len(piece) > maxReplay; r.lost {
		r.kept = nil
	} else {
		r.kept = append(r.kept, piece...)
	}
	r.read = len(r.kept)
	return piece, r.err
}

func (r *replay) Ready() bool { return r.read < len(r.kept) || r.err != nil || r.source.Ready() }

func (r *replay) Trailer() exchange.Header { return r.source.Trailer() }

func (r *replay) Interrupt() {
	if !r.ended.Load() {
		r.source.Interrupt()
	}
}
