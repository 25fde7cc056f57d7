package managed

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"

	"lintel/proxy/exchange"
)

const (
	// OversizeRule is the Rule of the Match for a body that is over the limit, where that is refused.
	OversizeRule = 200010

	manyArgumentsRule = 200005
	contentTypeRule   = 920420
	noTypeRule        = 920340
	untypedBodyRule   = 920640

	maxArguments = 4096 // as setup.conf has it
	maxWhere     = 128

	// A request of more than lightSize bytes may take tens of milliseconds, and needs a lane.
	lightSize = 4 << 10
	// No honest inspection takes longer than these allow, even on a busy machine.
	longestBase    = time.Second
	longestPerByte = 500 * time.Microsecond
)

// Verdict is what the rules make of a request.
type Verdict struct {
	Block   bool
	Score   int
	Matches []Match
	CPU     time.Duration
	Waited  time.Duration // for the client, the compiler and a lane
}

// Match is a rule that objected.
type Match struct {
	Rule    int
	Message string
	Where   string // such as "ARGS:q". The name is the client's text. The value is never given
}

// Memory is what Inspect will keep of the request's body, at most.
func (e *Engine) Memory(r *exchange.Request) int {
	switch {
	case r.Body == nil || isBinaryGRPC(r) || e.settings.isOpaque(r):
		return 0
	case r.Length == exchange.UnknownLength:
		return e.settings.BodyLimit
	}
	return int(min(r.Length, int64(e.settings.BodyLimit)))
}

// Inspect reads the start of the request's body, and puts it back. It must come before any phase that
// changes the request. The verdict's times hold even with an error.
func (e *Engine) Inspect(x *exchange.Exchange) (v Verdict, err error) {
	began := time.Now()
	var ran time.Duration
	defer func() { v.Waited = time.Since(began) - ran }()

	r, s := &x.Request, &e.settings
	oversize := Verdict{Block: true, Matches: []Match{{OversizeRule, "The body is over the limit", "REQUEST_BODY"}}}
	var body start
	switch {
	case r.Body == nil, s.isOpaque(r):
	case isBinaryGRPC(r):
		r.Body = Framed(r.Body)
	case s.BlockOversize && r.Length > int64(s.BodyLimit):
		return oversize, nil
	default:
		if body, err = readStart(x, s.BodyLimit); err != nil {
			return v, err
		}
		if s.BlockOversize && body.cut {
			return oversize, nil
		}
	}

	rules, err := e.all.compiled(e.level)
	if err != nil {
		return v, err
	}
	size := headSize(r) + len(body.bytes) + paddingFor(body.bytes)
	if size > lightSize {
		// A tenant queues with itself first, so that a flood holds few places in the queue of all.
		timeout := time.After(maxWait)
		for _, lanes := range [...]lanes{e.lanes, e.all.lanes} {
			if !lanes.enter(timeout) {
				return v, ErrBusy
			}
			defer lanes.leave()
		}
	}

	stint := e.all.labour.begin(longestBase + time.Duration(size)*longestPerByte)
	defer e.all.labour.end(stint)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadCPU()
	v, err = e.run(rules, x, body)
	v.CPU, ran = threadCPU()-before, time.Since(stint.began)
	return v, err
}

func headSize(r *exchange.Request) int {
	size := len(r.Target)
	for _, f := range r.Header {
		size += len(f.Name) + len(f.Value)
	}
	return size
}

func (e *Engine) run(rules *ruleSet, x *exchange.Exchange, body start) (Verdict, error) {
	tx := rules.waf.NewTransactionWithID("-").(transaction)
	defer tx.Close()
	e.adjust(tx, rules)
	if isBinaryGRPC(&x.Request) || e.settings.isOpaque(&x.Request) {
		tx.RemoveRuleByID(contentTypeRule)
		tx.RemoveRuleByID(noTypeRule)
	}
	describe(tx, x)
	if tx.ProcessRequestHeaders() != nil {
		return e.verdictOf(tx), nil
	}
	processor := tx.Variables().RequestBodyProcessor().Get()
	if body.cut {
		contentType, _ := x.Request.Header.Get("Content-Type")
		body.bytes = closeOff(body.bytes, processor, string(contentType))
	}
	if processor == "JSON" {
		body.bytes = slices.Concat(body.bytes, bytes.Repeat([]byte(" "), paddingFor(body.bytes)))
	}
	if _, _, err := tx.WriteRequestBody(body.bytes); err != nil {
		return Verdict{}, fmt.Errorf("give Coraza the body: %w", err)
	}
	if _, err := tx.ProcessRequestBody(); err != nil {
		return Verdict{}, fmt.Errorf("inspect the body: %w", err)
	}
	return e.verdictOf(tx), nil
}

// adjust applies the tenant's settings to one transaction.
func (e *Engine) adjust(tx transaction, rules *ruleSet) {
	if !e.settings.BlockOversize {
		tx.RemoveRuleByID(manyArgumentsRule)
	}
	for _, id := range e.settings.Disabled {
		tx.RemoveRuleByID(id)
	}
	for _, exclusion := range e.settings.Exclusions {
		for _, collection := range collectionsOf(exclusion.Field) {
			ids := exclusion.Rules
			if len(ids) == 0 {
				ids = rules.readers[collection]
			}
			for _, id := range ids {
				tx.RemoveRuleTargetByID(id, collection, exclusion.Name, nil)
			}
		}
	}
}

// describe gives Coraza the head, with the fields that the protocol took out of it.
func describe(tx transaction, x *exchange.Exchange) {
	r := &x.Request
	tx.ProcessConnection(x.Peer.String(), 0, "", 0)
	tx.ProcessURI(string(r.Target), string(r.Method), "HTTP/"+r.Version)
	tx.AddRequestHeader("Host", string(r.Authority))
	for _, f := range r.Header {
		tx.AddRequestHeader(string(f.Name), string(f.Value))
	}
	switch {
	case r.Length > 0, r.Length == 0 && r.Version != "2": // HTTP/2 makes up a length of 0
		tx.AddRequestHeader("Content-Length", strconv.FormatInt(r.Length, 10))
	case r.Body != nil && r.Version != "2":
		tx.AddRequestHeader("Transfer-Encoding", "chunked")
	}
}

func (e *Engine) verdictOf(tx transaction) (v Verdict) {
	for level := 1; level <= e.settings.Paranoia; level++ {
		for _, text := range tx.Variables().TX().Get("inbound_anomaly_score_pl" + strconv.Itoa(level)) {
			score, _ := strconv.Atoi(text) // only the rules write it
			v.Score += score
		}
	}
	v.Block = tx.IsInterrupted() || v.Score >= e.settings.Threshold
	for _, matched := range tx.MatchedRules() {
		// Rules that only keep the books have no severity.
		if rule := matched.Rule(); rule.Severity() != types.RuleSeverityUnset {
			message := clip(matched.Message())
			if rule.ID() == contentTypeRule || rule.ID() == untypedBodyRule {
				message += "; see waf.managed.opaque_types"
			}
			v.Matches = append(v.Matches, Match{rule.ID(), message, whereOf(matched.MatchedDatas())})
		}
	}
	return v
}

func whereOf(matches []types.MatchData) string {
	for _, m := range matches {
		switch {
		case m.Variable() == variables.TX:
		case !isName(m.Key()):
			return m.Variable().Name()
		default:
			return clip(m.Variable().Name() + ":" + m.Key())
		}
	}
	return ""
}

// isName keeps bodies out of the log: one that is not the form that it is read as becomes the name of an argument.
func isName(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-.[]:$@", c)
	})
}

func clip(text string) string { return text[:min(len(text), maxWhere)] }
