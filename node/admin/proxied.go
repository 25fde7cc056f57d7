package admin

import (
	"net/http"
	"strings"
)

// refuseProxied is the second line against a tenant that names the admin API as its origin, for a way
// here that the workers do not know, such as a port forward. No tenant can take these marks off.
func refuseProxied(r *http.Request) error {
	for _, field := range []string{"Via", "CDN-Loop"} {
		for _, value := range r.Header.Values(field) {
			for word := range strings.FieldsFuncSeq(value, func(c rune) bool { return strings.ContainsRune(" \t,;", c) }) {
				if word == "lintel" {
					return fail(http.StatusForbidden, "forbidden_proxy", "the admin API cannot be a tenant's origin: this request came through Lintel")
				}
			}
		}
	}
	return nil
}
