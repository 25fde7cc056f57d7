package proxy

import (
	"testing"

	"lintel/proxy/waf/managed"
)

func TestTheManagedRulesTakeUpToHalfOfTheBudget(t *testing.T) {
	engines := new(managed.Engines)
	roomy, tight := budget{limit: 1 << 30, engines: engines}, budget{limit: 1 << 20, engines: engines}
	engine, err := engines.Hold(managed.Settings{Paranoia: 1, Threshold: 5, BodyLimit: 1 << 10})
	check(t, err)
	equal(t, "what is spent before they are compiled", roomy.spent(), 0)
	engine.Warm()
	equal(t, "what is spent", roomy.spent(), 18<<20)
	equal(t, "what is spent of a tight budget", tight.spent(), tight.limit/2)
	engine.Release()
	eventually(t, "they are let go", func() bool { return roomy.spent() == 0 })
}
