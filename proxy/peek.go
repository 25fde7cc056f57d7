package proxy

import (
	"time"

	"lintel/proxy/http1"
)

// peekSize is how much of a body conditions see.
const peekSize = 16 << 10

// Peek implements rules.Peeker.
func (p *passage) Peek() []byte {
	p.turn.Hold(peekSize)
	ahead := p.ReadAhead(peekSize)
	if !ahead.Done() {
		p.leaveMark() // a slow client is no hang
		began := time.Now()
		ahead.Await(&p.Exchange)
		p.queued += time.Since(began) // nor a slow origin
		p.enterMark()
	}
	start, err := ahead.Start()
	if err != nil {
		p.Fail(http1.RequestFailure(err))
	}
	return start
}
