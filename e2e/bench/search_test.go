//go:build bench && linux

package bench

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/api"
)

// search asks as the console does while someone types a name: once for each letter.
func (e *estate) search(t *testing.T) {
	const names, limit = 10, 100
	var took []float64
	for range names {
		name := tenantName(rand.IntN(e.size))
		for typed := range len(name) {
			began := time.Now()
			answer := e.Do(http.MethodGet, "/v1/tenants?search="+name[:typed+1], "").Expect(t, http.StatusOK)
			took = append(took, milliseconds(time.Since(began)))
			if found := harness.Decode[api.TenantPage](t, answer).Tenants; len(found) == 0 || typed == len(name)-1 && found[0].Name != name {
				t.Fatalf("a search for %s found %v", name[:typed+1], found)
			}
		}
	}
	e.add(t, "a search for the beginning of a name, ms", ours(took...), target{factor: limit})
}
