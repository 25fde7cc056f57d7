package waf

import (
	"log/slog"
	"strings"
	"sync"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
)

const (
	// Lines a second, in one worker.
	tenantLines, workerLines = 10, 100
	maxLoggedText            = 200
)

// Reporter writes matches to the node's log, at a bounded rate. The zero value is ready.
type Reporter struct {
	mu      sync.Mutex
	second  int64
	written int
	tenants map[string]int // what each has written in that second
}

// Report writes one line for a request, unless that would be too many. The path has no query.
func (r *Reporter) Report(log *slog.Logger, now time.Time, tenant string, x *exchange.Exchange, path []byte, s *telemetry.Screening) (written bool) {
	if !r.admits(tenant, now.Unix()) {
		return false
	}
	matches := make([]string, len(s.Matches))
	for i, m := range s.Matches {
		if matches[i] = m.Rule; m.Where != "" {
			matches[i] += " in " + shortened([]byte(m.Where))
		}
	}
	log.Info("the WAF matched a request", "tenant", tenant, "id", string(x.ID), "mode", s.Mode, "result", string(s.Ruling), "rule", s.Rule,
		"score", s.Score, "matches", strings.Join(matches, ", "), "client", x.Peer.String(), "method", shortened(x.Request.Method), "path", shortened(path))
	return true
}

func shortened(text []byte) string {
	return strings.ToValidUTF8(string(text[:min(len(text), maxLoggedText)]), "\ufffd")
}

func (r *Reporter) admits(tenant string, second int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if second != r.second {
		r.second, r.written, r.tenants = second, 0, map[string]int{}
	}
	if r.written == workerLines || r.tenants[tenant] == tenantLines {
		return false
	}
	r.written++
	r.tenants[tenant]++
	return true
}
