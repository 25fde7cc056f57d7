package proxy

import (
	"strings"
	"testing"
	"time"

	"lintel/proxy/signature"
)

func TestARefusedRequestCountsAgainstNoRevision(t *testing.T) {
	r := shop(t, namedOrigin(t, "shop"))
	r.workers[0].config.Signatures.Set([]signature.Signature{
		{Tenant: "shop", Revision: r.revision, Pattern: signature.Pattern{Path: "/bad"}, Until: time.Now().Add(time.Hour)},
	})
	client := r.dial(0)
	equal(t, "another path", client.ask(request("GET", "/good")).status, 200)
	client.send(request("GET", "/bad?query"))
	head := client.head()
	for _, want := range []string{" 503 ", "Retry-After: ", "error=http_request_denied"} {
		equal(t, want+" in "+head, strings.Contains(head, want), true)
	}
	equal(t, "the tally", summarise(r.total(client)), summary{requests: 1, waits: 1})
}
