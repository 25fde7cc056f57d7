package drill

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// Tenant is one that a drill can write and visit.
type Tenant struct {
	Name, Host string
	// Origin is the one that it began with.
	Origin *Origin

	// normal is the status that its front page has when all is well.
	normal int
	// deleted makes 404 normal too.
	deleted atomic.Bool
	// fields gives its document, with every origin at one URL.
	fields func(url string) object
}

// object is a JSON object whose values are left as they are.
type object map[string]json.RawMessage

// encode is for values that always have an encoding.
func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// NewTenant describes a tenant with the host NAME.test. The cluster does not have it until it is put.
func NewTenant(name string, origin *Origin) *Tenant {
	t := &Tenant{Name: name, Host: name + ".test", Origin: origin, normal: http.StatusOK}
	t.fields = func(url string) object {
		return object{"hosts": encode([]string{t.Host}), "origins": encode([]string{url})}
	}
	return t
}

// Field is one more in a document, or takes the place of one. Its value must be JSON.
type Field struct{ Name, Value string }

// faultSign is in the last words of a process that such a fault has crashed.
const faultSign = "injected fault"

// Fault is the field that makes Lintel's processes fail: at once, or after a delay that is not zero.
func Fault(kind, when string, after time.Duration) Field {
	fault := map[string]string{"kind": kind, "when": when}
	if after > 0 {
		fault["after"] = after.String()
	}
	return Field{"fault", string(encode(fault))}
}

// Document returns the tenant's, with that origin, as one line that an import would take too.
func (t *Tenant) Document(origin *Origin, more ...Field) string {
	fields := t.fields(origin.URL)
	fields["name"] = encode(t.Name)
	for _, f := range more {
		fields[f.Name] = json.RawMessage(f.Value)
	}
	return fmt.Sprintf("%s\n", encode(fields))
}

// Path is that of the tenant in the admin API.
func (t *Tenant) Path() string { return "/v1/tenants/" + t.Name }

func (t *Tenant) String() string { return t.Name }

// Everyone returns the victim and the bystanders.
func (r *Run) Everyone() []*Tenant { return append([]*Tenant{r.Victim}, r.Bystanders...) }
