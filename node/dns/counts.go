package dns

import (
	"strings"
	"sync/atomic"

	wire "github.com/miekg/dns"
)

// Counts are a Server's, since it began.
type Counts struct {
	// Replies is by response code, in lower case.
	Replies map[string]uint64
	// Tiers counts the answers that had addresses.
	Tiers [Tiers]uint64
	// Truncated and Dropped were over their source's rate. Malformed got no reply.
	Truncated, Dropped, Malformed uint64
}

type counters struct {
	replies                       [wire.RcodeBadVers + 1]atomic.Uint64
	tiers                         [Tiers]atomic.Uint64
	truncated, dropped, malformed atomic.Uint64
}

func (c *counters) noteReply(rcode int) { c.replies[rcode].Add(1) }

// Counts returns nil for a nil Server.
func (s *Server) Counts() *Counts {
	if s == nil {
		return nil
	}
	c := &s.counts
	counts := &Counts{
		Replies:   map[string]uint64{"badvers": c.replies[wire.RcodeBadVers].Load()},
		Truncated: c.truncated.Load(), Dropped: c.dropped.Load(), Malformed: c.malformed.Load(),
	}
	for rcode := range wire.RcodeRefused + 1 {
		counts.Replies[strings.ToLower(wire.RcodeToString[rcode])] = c.replies[rcode].Load()
	}
	for tier := range Tiers {
		counts.Tiers[tier] = c.tiers[tier].Load()
	}
	return counts
}
