package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// originHeader tells a visitor which origin answered.
const originHeader = "Test-Origin"

// Origin answers every request with one status, and its name for a body.
type Origin struct {
	URL string

	name     string
	status   int
	requests atomic.Int64
}

// NewOrigin starts an origin, which runs until the test ends.
func NewOrigin(t testing.TB, name string, status int) *Origin {
	o := &Origin{name: name, status: status}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		o.requests.Add(1)
		w.Header().Set(originHeader, name)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, name)
	}))
	t.Cleanup(server.Close)
	o.URL = server.URL
	return o
}

// Requests returns how many it has had.
func (o *Origin) Requests() int { return int(o.requests.Load()) }

// Answer is what a visit gets if it reaches this origin.
func (o *Origin) Answer() Answer { return Answer{Status: o.status, Origin: o.name} }

// Document returns a tenant that sends the hosts to this origin.
func (o *Origin) Document(hosts ...string) string {
	list, _ := json.Marshal(hosts)
	return fmt.Sprintf(`{"hosts": %s, "origins": [%q]}`, list, o.URL)
}

// WithFault adds a fault to a JSON document. If after is empty, it fires at once.
func WithFault(document, kind, when, after string) string {
	if after != "" {
		after = fmt.Sprintf(`, "after": %q`, after)
	}
	return fmt.Sprintf(`%s, "fault": {"kind": %q, "when": %q%s}}`, strings.TrimSuffix(document, "}"), kind, when, after)
}
