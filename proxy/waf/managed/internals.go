package managed

import (
	"reflect"
	"regexp"
	"sync"
	"unsafe"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"
)

// This file has all that reaches past Coraza's public API. Tests fail if a new version moves any of it.

// transaction is what Coraza's has besides its public interface.
type transaction interface {
	types.Transaction
	Variables() plugintypes.TransactionVariables
	RemoveRuleByID(id int)
	RemoveRuleTargetByID(id int, collection variables.RuleVariable, key string, pattern *regexp.Regexp)
}

//go:linkname corazaUsesFiles github.com/corazawaf/coraza/v3/internal/environment.HasAccessToFS
var corazaUsesFiles bool

// forbidFiles does what the build tag no_fs_access would, for any way of building. Coraza otherwise
// writes each uploaded file to the temporary directory, and will not start without one.
var forbidFiles = sync.OnceFunc(func() { corazaUsesFiles = false })

// target is one of the variables that a compiled rule, or a link of its chain, looks at.
type target struct {
	rule   int
	params reflect.Value
}

func eachTarget(waf coraza.WAF, visit func(target)) {
	rules := reflect.ValueOf(waf).FieldByName("waf").Elem().FieldByName("Rules").FieldByName("rules")
	for i := range rules.Len() {
		id := int(rules.Index(i).FieldByName("ID_").Int())
		for link := rules.Index(i); link.IsValid(); link = link.FieldByName("Chain").Elem() {
			all := link.FieldByName("variables")
			for j := range all.Len() {
				visit(target{id, all.Index(j)})
			}
		}
	}
}

func (t target) collection() variables.RuleVariable {
	return variables.RuleVariable(t.params.FieldByName("Variable").Uint())
}

func (t target) counts() bool { return t.params.FieldByName("Count").Bool() }

// clipExceptions keeps tenants' exclusions apart. Coraza appends a transaction's to the rule's own, and
// where that slice has room to spare, all transactions write to the same place.
func (t target) clipExceptions() {
	exceptions := t.params.FieldByName("Exceptions")
	reflect.NewAt(exceptions.Type(), unsafe.Pointer(exceptions.UnsafeAddr())).Elem().SetCap(exceptions.Len())
}
