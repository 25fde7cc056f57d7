package admin

import (
	"net"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"lintel/node/api"
	"lintel/proxy/hostname"
	"lintel/raftfsm"
)

func (a *API) getHost(w http.ResponseWriter, r *http.Request) error {
	host, ok := lookupSpelling(r.PathValue("host"))
	if !ok {
		return fail(http.StatusBadRequest, "invalid_host", "%.300q is not a host name or an IP address", r.PathValue("host"))
	}
	candidates := []string{host}
	if label, parent, ok := strings.Cut(host, "."); ok && label != "*" {
		candidates = append(candidates, "*."+parent)
	}
	var body api.Host
	if err := a.read(w, r, func(v raftfsm.View) error {
		for _, candidate := range candidates {
			if owner := v.HostOwner(candidate); owner != "" {
				if !scopeOf(r).Has(owner) {
					break
				}
				body = api.Host{Host: host, Tenant: owner, Matched: candidate}
				return nil
			}
		}
		nobody := "no tenant"
		if scopeOf(r) != nil {
			nobody += " in the token's scope"
		}
		return fail(http.StatusNotFound, string(raftfsm.NotFound), "%s has the host %s", nobody, strings.Join(candidates, " or "))
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

// lookupSpelling does to a host what a browser and then a worker would. It lets a wildcard stand.
func lookupSpelling(written string) (string, bool) {
	name, wildcard := strings.CutPrefix(written, "*.")
	if !utf8.ValidString(name) || len(name) > utf8.UTFMax*hostname.MaxLength { // Punycode takes quadratic time
		return "", false
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if bare, _, err := net.SplitHostPort(name); err == nil {
			name = bare
		}
		browser := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
		var err error
		if name, err = browser.ToASCII(name); err != nil {
			return "", false
		}
	}
	var host []byte
	if wildcard {
		host = []byte("*.")
	}
	host, ok := hostname.Normalize(host, []byte(name))
	return string(host), ok
}
