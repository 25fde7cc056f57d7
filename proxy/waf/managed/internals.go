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

// link is a compiled rule, or a later part of its chain.
type link struct {
	rule   int
	fields reflect.Value
}

func linksOf(waf coraza.WAF) (links []link) {
	rules := reflect.ValueOf(waf).FieldByName("waf").Elem().FieldByName("Rules").FieldByName("rules")
	for i := range rules.Len() {
		id := int(rules.Index(i).FieldByName("ID_").Int())
		for fields := rules.Index(i); fields.IsValid(); fields = fields.FieldByName("Chain").Elem() {
			links = append(links, link{id, fields})
		}
	}
	return links
}

// expression returns the link's operator and what that searches for, or nil unless package regexp does the search.
func (l link) expression() (*plugintypes.Operator, string) {
	params := l.fields.FieldByName("operator").Elem()
	if !params.IsValid() {
		return nil, ""
	}
	operator := writable(params.FieldByName("Operator")).Addr().Interface().(*plugintypes.Operator)
	if reflect.TypeOf(*operator).String() != "*operators.rx" {
		return nil, ""
	}
	return operator, writable(reflect.ValueOf(*operator).Elem().FieldByName("re")).Interface().(*regexp.Regexp).String()
}

// target is one of the variables that a link looks at.
type target struct{ params reflect.Value }

func (l link) targets() (targets []target) {
	all := l.fields.FieldByName("variables")
	for i := range all.Len() {
		targets = append(targets, target{all.Index(i)})
	}
	return targets
}

func (t target) collection() variables.RuleVariable {
	return variables.RuleVariable(t.params.FieldByName("Variable").Uint())
}

func (t target) counts() bool { return t.params.FieldByName("Count").Bool() }

// clipExceptions keeps tenants' exclusions apart. Coraza appends a transaction's to the rule's own, and
// where that slice has room to spare, all transactions write to the same place.
func (t target) clipExceptions() {
	exceptions := t.params.FieldByName("Exceptions")
	writable(exceptions).SetCap(exceptions.Len())
}

func writable(field reflect.Value) reflect.Value {
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem()
}
