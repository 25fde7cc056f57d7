package managed

import (
	"fmt"
	"testing"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental"
	"github.com/corazawaf/coraza/v3/types"

	"lintel/cache/tenant"
)

func TestDocumentsMayNameTheRulesThatObject(t *testing.T) {
	text, err := source(maxParanoia)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[int]bool{OversizeRule: false, 942999: false, 949110: false, 950100: false}
	config := experimental.WAFConfigWithRuleObserver(coraza.NewWAFConfig(), func(rule types.RuleMetadata) {
		objects[rule.ID()] = rule.Severity() != types.RuleSeverityUnset && rule.ID()/1000 != 901 // which checks the setup
	})
	waf, err := coraza.NewWAF(config.WithRootFS(coreruleset.FS).WithDirectives(text))
	if err != nil {
		t.Fatal(err)
	}
	defer (&ruleSet{waf: waf}).close()
	for id, want := range objects {
		document := fmt.Appendf(nil, "{hosts: [a.test], origins: [http://a.test], waf: {managed: {disabled_rules: [%d]}}}", id)
		if _, err := tenant.ParseAs("a", document); (err == nil) != want {
			t.Errorf("rule %d: got %v", id, err)
		}
	}
}
