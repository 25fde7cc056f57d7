package pipeline

import "testing"

func TestOnlyARolloutOfBlocksIsHurried(t *testing.T) {
	policy := DefaultPolicy()
	policy.Frozen = true
	var r Rollout
	r.Add("blocks/flood")
	if got := policy.Paced(r); got != (Policy{CanaryBake: minBake, WaveBake: minBake, FallbackLag: policy.FallbackLag, Goal: policy.Goal}) {
		t.Errorf("a block goes by %v", got)
	}
	if r.Add("shop"); policy.Paced(r) != policy {
		t.Errorf("a tenant beside a block goes by %v", policy.Paced(r))
	}
}
