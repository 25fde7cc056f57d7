package handoff

import (
	"time"

	"golang.org/x/sys/unix"
)

// shareTurn sends the worker the word by which offers are recalled. Without one the session works all
// the same, and a stopped worker keeps its offers until it dies.
func (s *Sender) shareTurn() {
	t, fd, err := newTurn()
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if _, _, err := s.conn.WriteMsgUnix(header{kind: offerTurn}.append(nil), unix.UnixRights(fd), nil); err != nil {
		t.close()
		return
	}
	s.turn = t
}

// watch sees to it that recall runs. One timer serves however many offers come and go meanwhile.
func (s *Sender) watch(after time.Duration) {
	if !s.watching && s.turn.shared() {
		s.watching = true
		time.AfterFunc(after, s.recall)
	}
}

// recall returns the offers that a silent worker has not claimed. It stays stalled until it answers them.
func (s *Sender) recall() {
	for _, o := range s.takeBack() {
		o.Return()
	}
}

func (s *Sender) takeBack() (offers []Offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watching = false
	if len(s.inFlight) == 0 {
		return nil
	}
	// A worker that is merely slow earns more patience, or it would never get to keep an offer.
	if left := s.patience + 2*s.lastDelay - time.Since(s.owedSince); left > 0 {
		s.watch(min(left, s.patience))
		return nil
	}
	unclaimed := s.turn.recall(s.sent)
	for i := range s.inFlight {
		if f := &s.inFlight[i]; f.number >= unclaimed && f.offer != nil {
			offers, f.offer = append(offers, f.offer), nil
		}
	}
	return offers
}
