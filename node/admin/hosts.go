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
	body := api.Host{Host: host}
	if err := a.read(w, r, func(v raftfsm.View) error {
		body.Tenant, body.Matched = ownerOf(v, host)
		return nil
	}); err != nil {
		return err
	}
	if body.Tenant == "" || !scopeOf(r).Has(body.Tenant) {
		return fail(http.StatusNotFound, string(raftfsm.NotFound), "%s", nobodyHas(scopeOf(r), host))
	}
	return answer(w, http.StatusOK, body)
}

// covering returns the entries that a host could be served by, the best first.
func covering(host string) []string {
	if label, parent, ok := strings.Cut(host, "."); ok && label != "*" {
		return []string{host, "*." + parent}
	}
	return []string{host}
}

// ownerOf returns "" for a host that nobody has.
func ownerOf(v raftfsm.View, host string) (owner, matched string) {
	for _, entry := range covering(host) {
		if owner := v.HostOwner(entry); owner != "" {
			return owner, entry
		}
	}
	return "", ""
}

func nobodyHas(scope *raftfsm.Scope, host string) string {
	nobody := "no tenant"
	if scope != nil {
		nobody += " in the token's scope"
	}
	return nobody + " has the host " + strings.Join(covering(host), " or ")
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
