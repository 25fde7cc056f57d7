package admin

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// refuseWebPages keeps a page in the operator's browser from driving an API
// that trusts whoever reaches it on loopback: by posting to it from another
// site, or by pointing a name of its own at 127.0.0.1.
func refuseWebPages(r *http.Request) error {
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && host != "" {
		return fail(http.StatusForbidden, "forbidden_host", "the admin API answers only to localhost or an IP address, not to %q", host)
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return fail(http.StatusForbidden, "forbidden_origin", "a web page from another site may not change anything here")
	}
	return nil
}
