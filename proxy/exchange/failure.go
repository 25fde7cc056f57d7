package exchange

import "time"

// Blame names who caused a failure. Rollouts are judged by it: nothing that a client does may make
// a revision look bad.
type Blame string

// The parties to an exchange.
const (
	BlameClient Blame = "client"
	BlameOrigin Blame = "origin"
	BlameProxy  Blame = "proxy"
)

const requestError = "http_request_error"

// Failure is why an exchange did not end with the origin's whole reply.
type Failure struct {
	Blame  Blame
	Status int    // of the reply that says so; 0 if nobody is left to read one
	Kind   string // an error type of RFC 9209, for Proxy-Status
	Detail string // shown to the client: Lintel's own words in plain ASCII, never what a peer sent
	Cause  error  // for the log only; may be nil

	// RetryAfter, if it is not 0, tells the client how long to wait.
	RetryAfter time.Duration
}

// ClientGone is the failure of an exchange whose client has left, or has stopped reading.
func ClientGone(cause error) *Failure {
	return &Failure{Blame: BlameClient, Detail: "the client went away", Cause: cause}
}

// BadRequest is the failure of a request that cannot be served as it was sent.
func BadRequest(status int, detail string) *Failure {
	return &Failure{Blame: BlameClient, Status: status, Kind: requestError, Detail: detail}
}

// Refused reports whether the request was well formed, and got a 4xx from Lintel.
func (f *Failure) Refused() bool {
	return f.Blame == BlameClient && f.Status/100 == 4 && f.Kind != requestError
}

// Fail records f, unless the exchange has failed already: later failures follow from the first.
func (x *Exchange) Fail(f *Failure) {
	if x.Failure == nil {
		x.Failure = f
	}
}
