package route

import (
	"strings"

	"lintel/cache/fb"
)

const maxSamples = 8

// Sample is a request that some route of a table takes.
type Sample struct {
	TLS          bool
	Host, Target string
}

// Samples returns one request at least, and a few at most, spread over the routes. The caller must
// not change them.
func (t *Table) Samples() []Sample { return t.samples }

func (t *Table) sample(tenant *fb.Tenant, source *fb.Route) {
	host := tenant.Hosts(0)
	if source.HostsLength() > 0 {
		host = source.Hosts(0)
	}
	// Where there is a choice, go on to the origin instead of being redirected.
	tls := source.Https() && (source.HttpsRedirect() || !source.Http())
	t.addSample(tls, host, source.Paths(0))
}

func (t *Table) addSample(tls bool, host, pattern []byte) {
	s := Sample{TLS: tls, Host: string(host), Target: strings.TrimSuffix(string(pattern), "*")}
	if suffix, ok := strings.CutPrefix(s.Host, "*"); ok {
		// No tenant can list a name that starts with a hyphen, so no exact host outranks the wildcard.
		s.Host = "-" + suffix
	}
	t.samples = append(t.samples, s)
}
