package proxy

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/proxy/exchange"
	"lintel/proxy/http2"
	"lintel/proxy/rules"
	"lintel/proxy/signed"
	"lintel/proxy/telemetry"
	"lintel/proxy/waf"
	"lintel/proxy/waf/managed"
)

const (
	// An inspection is billed this much before it begins, and the rest as it ends.
	inspectionCost, inspectedByteCost = 500 * time.Microsecond, 100 * time.Nanosecond
)

// firewall is a revision's waf section. It never changes.
type firewall struct {
	mode     string
	enforces bool
	custom   *waf.Rules
	counts   bool            // it has rate limits
	managed  *managed.Engine // nil if they are off
}

// firewalls is what a worker's firewalls share.
type firewalls struct {
	facts    sync.Pool
	reporter waf.Reporter
	// kept is nil unless the server is a stage. It spares that from compiling the managed rules for each tenant.
	kept map[int]*managed.Engine // by paranoia level
}

// blockPage is the tenant's page for a request that its WAF has blocked. Without a type, it is Lintel's.
type blockPage struct {
	contentType string
	page        []byte
}

// firewallOf returns nil for a tenant that has no rules of either kind.
func (s *Server) firewallOf(t *fb.Tenant) (*firewall, error) {
	source := t.Waf(nil)
	if source == nil {
		return nil, nil
	}
	tuning := source.Managed(nil)
	inspects := tuning != nil && tuning.Enabled()
	if !inspects && source.RulesLength() == 0 {
		return nil, nil
	}
	custom, err := waf.Compile(source)
	if err != nil {
		return nil, err
	}
	w := &firewall{mode: "prevention", enforces: true, custom: custom, counts: custom.Counts()}
	if source.Mode() == fb.WafModeDetection {
		w.mode, w.enforces = "detection", false
	}
	if !inspects {
		return w, nil
	}
	settings := managed.SettingsOf(tuning)
	if w.managed, err = s.settings.engines.Hold(settings); err != nil {
		return nil, err
	}
	if kept := s.firewalls.kept; kept != nil && kept[settings.Paranoia] == nil {
		kept[settings.Paranoia], _ = s.settings.engines.Hold(settings) // it has just succeeded
	}
	return w, nil
}

func (w *firewall) release() {
	if w != nil && w.managed != nil {
		w.managed.Release()
	}
}

func (all *firewalls) releaseKept() {
	for _, engine := range all.kept {
		engine.Release()
	}
}

// guard reports whether the request goes on. Custom rules see its target as routes will, and managed ones as it was sent.
func (s *Server) guard(p *passage, w *firewall, sent []byte) bool {
	facts, ok := s.firewalls.facts.Get().(*rules.Facts)
	if !ok {
		facts = new(rules.Facts)
	}
	client := s.clientAsking(p, p.Request.Target)
	if isFramedStream(&p.Request) {
		client.Body = unseenStream{p, w.enforces}
	}
	facts.Begin(&p.Exchange, client)
	found := telemetry.Screening{Mode: w.mode, Ruling: telemetry.Passed}

	answer := s.applyCustomRules(p, w, facts, &found)
	var err error
	if w.managed != nil && p.standIn != nil {
		// The managed rules are the same for everyone, so a rehearsal would only wait for the compiler.
		if s.firewalls.kept == nil {
			w.managed.Warm()
		}
	} else if w.managed != nil && found.Ruling == telemetry.Passed && p.Failure == nil {
		err = p.inspect(w, sent, &found)
	}
	// A sample that is refused would try nothing beyond the WAF.
	goesOn := !w.enforces || p.standIn != nil || found.Ruling == telemetry.Passed || found.Ruling == telemetry.Allowed
	if p.Failure == nil && !goesOn {
		p.refuseByFirewall(w, facts, found.Ruling, answer, err)
	}
	s.noteScreening(p, &found)
	facts.Reset()
	s.firewalls.facts.Put(facts)
	return goesOn && p.Failure == nil
}

func (s *Server) applyCustomRules(p *passage, w *firewall, facts *rules.Facts, found *telemetry.Screening) waf.Answer {
	var meter *waf.Meter
	if w.counts && !p.isSample() {
		meter = &waf.Meter{Table: s.counters(p.outcome.Began), Tenant: p.revision.tenant, Client: clientOf(p.Peer)}
	}
	answer := w.custom.Run(facts, meter, found)
	p.chargeRules(facts.WorstCost(), facts.Memory())
	if meter != nil && (meter.Crowded || found.Ruling == telemetry.Uninspected) {
		s.config.Recorder.CountUncounted()
	}
	if f := p.Failure; f != nil {
		found.Ruling, found.Rule = telemetry.Uninspected, ""
		if f.Status != 0 && (!w.enforces || p.standIn != nil) {
			p.Failure = nil // a body that broke off will do so again, for whoever reads it next
		}
	}
	return answer
}

// inspect runs the managed rules, which may take a second and wait a minute for the client. So it runs outside
// the witness's mark, which is for code that does neither, and is no part of the wait that gates compare.
func (p *passage) inspect(w *firewall, sent []byte, found *telemetry.Screening) error {
	r := &p.Request
	resolved, body, began := r.Target, r.Body, time.Now()
	size := w.managed.Memory(r)
	advance := inspectionCost
	if r.Length != exchange.UnknownLength {
		advance += time.Duration(size) * inspectedByteCost
	}
	p.turn.Hold(size)
	p.turn.Bill(advance)

	p.leaveMark()
	r.Target = sent
	verdict, err := w.managed.Inspect(&p.Exchange)
	r.Target = resolved
	if !w.enforces && size == 0 {
		r.Body = body // without the check that a stream is what it claims
	}
	p.enterMark()

	p.turn.Bill(verdict.CPU - advance)
	p.queued += time.Since(began)
	found.Score = verdict.Score
	for _, m := range verdict.Matches {
		found.Add(telemetry.Match{Rule: strconv.Itoa(m.Rule), Message: m.Message, Where: m.Where})
	}
	if err != nil {
		found.Ruling, found.Rule = telemetry.Uninspected, tenant.ManagedRules
	} else if verdict.Block {
		found.Ruling, found.Rule = telemetry.Blocked, tenant.ManagedRules
	}
	return err
}

// refuseByFirewall does not tell the client which rule it has met.
func (p *passage) refuseByFirewall(w *firewall, facts *rules.Facts, ruling telemetry.Ruling, answer waf.Answer, cause error) {
	switch ruling {
	case telemetry.Blocked:
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: w.custom.BlockStatus, Kind: "http_request_denied", Detail: "the site's firewall has blocked this request",
		})
		if p.blockPage = new(blockPage); w.custom.BlockPage != nil {
			if page := w.custom.BlockPage.For(facts); page != nil {
				*p.blockPage = blockPage{w.custom.BlockType, bytes.Clone(page)}
			}
		}
	case telemetry.Redirected:
		p.replyItself(answer.Status, nil)
		p.Response.Header.Add(p.Text("Location"), p.Keep(answer.Location))
		p.Response.Header.Add(p.Text("Cache-Control"), p.Text("no-store"))
	case telemetry.RateLimited:
		p.limited.refused = true
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusTooManyRequests, Kind: "http_request_denied",
			Detail: "over a rate limit of the site's firewall", RetryAfter: answer.RetryAfter,
		})
	default:
		p.Fail(uninspected(cause))
	}
}

// uninspected blames a flood on the client, so that it says nothing of a revision.
func uninspected(cause error) *exchange.Failure {
	f := &exchange.Failure{
		Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable, Kind: "proxy_internal_error",
		Detail: "the site's firewall could not examine this request", Cause: cause, RetryAfter: busyRetry,
	}
	if errors.Is(cause, managed.ErrBusy) {
		f.Blame, f.Kind = exchange.BlameClient, "connection_limit_reached"
	}
	return f
}

func (s *Server) noteScreening(p *passage, found *telemetry.Screening) {
	if len(found.Matches) > 0 || found.Ruling != telemetry.Passed {
		p.outcome.WAF = new(*found)
	}
	if p.isSample() {
		return
	}
	unreported := false
	if p.outcome.WAF != nil {
		p.outcome.Target = signed.WithoutSignature(p.outcome.Target) // the phase that would do so may not come
		p.leaveMark()                                                // the log may be slow
		unreported = !s.firewalls.reporter.Report(s.config.Log, time.Now(), p.revision.tenant, &p.Exchange, pathOf(p.Request.Target), found)
		p.enterMark()
	}
	s.config.Recorder.CountScreened(found, unreported)
}

// isFramedStream picks the calls of gRPC and Connect, whose clients may send no more until the origin has spoken.
func isFramedStream(r *exchange.Request) bool {
	if r.Body == nil || r.Version != http2.Version || r.Length != exchange.UnknownLength {
		return false
	}
	kind, _ := r.Header.Get("Content-Type")
	return string(kind) == "application/grpc" || bytes.HasPrefix(kind, []byte("application/grpc+")) || bytes.HasPrefix(kind, []byte("application/connect+"))
}

// unseenStream is a rules.Peeker that shows nothing and never waits.
type unseenStream struct {
	p        *passage
	enforces bool
}

func (u unseenStream) Peek() []byte {
	if u.enforces {
		u.p.Request.Body = managed.Framed(u.p.Request.Body)
	}
	return nil
}
