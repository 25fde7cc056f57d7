package managed

import (
	"fmt"
	"io"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types/variables"

	"lintel/proxy/waf/sieve"
)

// bodyRoom is Coraza's own limit, which no body reaches even after it has been closed off.
const bodyRoom = 4 * maxBodyLimit

// ruleSet is the compiled rules of one paranoia level.
type ruleSet struct {
	waf coraza.WAF
	// readers has the rules that look into each collection. Those that only count its members are left
	// out, or an excluded header would be reported missing.
	readers map[variables.RuleVariable][]int
}

func compile(paranoia int) (r *ruleSet, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r, err = nil, fmt.Errorf("compile the managed rules: %v", cause)
		}
	}()
	text, err := source(paranoia)
	if err != nil {
		return nil, err
	}
	forbidFiles()
	waf, err := coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDirectives(text).
		WithRequestBodyLimit(bodyRoom).WithRequestBodyInMemoryLimit(bodyRoom))
	if err != nil {
		return nil, fmt.Errorf("compile the managed rules: %w", err)
	}
	r = &ruleSet{waf: waf, readers: map[variables.RuleVariable][]int{}}
	sieves := sieve.NewSet(sieveMemory)
	for _, l := range linksOf(waf) {
		for _, t := range l.targets() {
			if t.clipExceptions(); !t.counts() {
				r.readers[t.collection()] = append(r.readers[t.collection()], l.rule)
			}
		}
		if operator, expression := l.expression(); operator != nil {
			s, err := sieves.Add(expression)
			if err != nil {
				r.close()
				return nil, fmt.Errorf("compile rule %d: %w", l.rule, err)
			}
			*operator = sieved{s, *operator}
		}
	}
	return r, nil
}

// sieved spares a regular expression the values that it cannot match, which are nearly all.
type sieved struct {
	sieve    *sieve.Sieve
	operator plugintypes.Operator
}

func (s sieved) Evaluate(tx plugintypes.TransactionState, value string) bool {
	return s.sieve.MayMatch(value) && s.operator.Evaluate(tx, value)
}

// close takes the patterns out of Coraza's cache, which is the process's.
func (r *ruleSet) close() {
	if closer, ok := r.waf.(io.Closer); ok {
		_ = closer.Close() // it has no file to fail on
	}
}
