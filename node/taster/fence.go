package taster

import (
	"fmt"
	"strings"

	"lintel/cache/tenant"
	"lintel/proxy/guard"
)

// fenceCheck refuses at once the origins that no worker would ever dial. It is nil if there is no fence.
func fenceCheck(patterns []string) func(tenant.OriginURL) error {
	fence := guard.NewFence(patterns)
	if fence == nil {
		return nil
	}
	return func(u tenant.OriginURL) error {
		if fence.MayAllow(u.Host, u.Port) {
			return nil
		}
		return fmt.Errorf("%s is not among this token's allowed origins (%s); an address that is not public needs its network listed there",
			u, strings.Join(patterns, ", "))
	}
}
