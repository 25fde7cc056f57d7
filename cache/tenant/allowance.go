package tenant

// Limits are what each node allows a tenant: an Allowance for all of its traffic, and one for each client.
type Limits struct {
	// RequestsPerSecond is the steady rate on each node. By default, there is no limit.
	RequestsPerSecond *int `json:"requests_per_second,omitempty"`
	// Burst is how many requests may come at once. By default, one second's worth.
	Burst *int `json:"burst,omitempty"`
	// Connections bounds those that are open and have made a request.
	Connections *int `json:"connections,omitempty"`
	// RequestsInFlight bounds those whose reply has not ended.
	RequestsInFlight *int `json:"requests_in_flight,omitempty"`
	// PerClient is the same limits, for each client's address.
	PerClient *Allowance `json:"per_client,omitempty"`
}

// Allowance bounds some traffic. What is nil has no bound.
type Allowance struct {
	// RequestsPerSecond is the steady rate on each node. By default, there is no limit.
	RequestsPerSecond *int `json:"requests_per_second,omitempty"`
	// Burst is how many requests may come at once. By default, one second's worth.
	Burst *int `json:"burst,omitempty"`
	// Connections bounds those that are open and have made a request.
	Connections *int `json:"connections,omitempty"`
	// RequestsInFlight bounds those whose reply has not ended.
	RequestsInFlight *int `json:"requests_in_flight,omitempty"`
}

// Total is the allowance of all clients together.
func (l *Limits) Total() Allowance {
	return Allowance{l.RequestsPerSecond, l.Burst, l.Connections, l.RequestsInFlight}
}

func (l *Limits) check(r *report, at *place) { new(l.Total()).check(r, at) }

func (a *Allowance) check(r *report, at *place) {
	checkRange(r, at, "requests_per_second", a.RequestsPerSecond, 1, maxAllowance)
	checkRange(r, at, "burst", a.Burst, 1, maxAllowance)
	checkRange(r, at, "connections", a.Connections, 1, maxAllowance)
	checkRange(r, at, "requests_in_flight", a.RequestsInFlight, 1, maxAllowance)
}

// checkBursts needs the whole document, since a profile may give the rate.
func (l *Limits) checkBursts(r *report, root *place) {
	if l == nil {
		return
	}
	at := root.field("limits")
	new(l.Total()).checkBurst(r, at)
	if l.PerClient != nil {
		l.PerClient.checkBurst(r, at.field("per_client"))
	}
}

func (a *Allowance) checkBurst(r *report, at *place) {
	if a.Burst != nil && a.RequestsPerSecond == nil {
		r.reject(at.field("requests_per_second"), "is required with burst, which says how far requests may run ahead of that rate")
	}
}
