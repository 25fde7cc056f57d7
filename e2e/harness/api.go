package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// API is a client of one node's admin API.
type API struct {
	t       testing.TB
	address string
	token   string
}

// NewAPI returns a client of the admin API at host:port.
func NewAPI(t testing.TB, address string) API { return API{t: t, address: address} }

// As returns a client that sends another token, or with "" none.
func (a API) As(token string) API {
	a.token = token
	return a
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

func (r Response) String() string { return fmt.Sprintf("%d %s", r.Status, strings.TrimSpace(r.Body)) }

// Expect fails the test if the status is any other.
func (r Response) Expect(t testing.TB, status int) Response {
	t.Helper()
	if r.Status != status {
		t.Fatalf("got %v; want status %d", r, status)
	}
	return r
}

// Decode returns the JSON body of a response.
func Decode[T any](t testing.TB, r Response) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		t.Fatalf("%v is no %T: %v", r, value, err)
	}
	return value
}

// roundTrip uses a new connection, so that net/http never hides a failure by
// trying again. It follows no redirect, and uses no proxy.
func roundTrip(method, address, path, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, "http://"+address+path, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	client := http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       Patience,
	}
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(text)}, err
}

// Try makes a call. Headers are written as "If-Match: value".
func (a API) Try(method, path, body string, headers ...string) (Response, error) {
	if a.token != "" {
		headers = append([]string{"Authorization: Bearer " + a.token}, headers...)
	}
	return roundTrip(method, a.address, path, body, headers...)
}

// Do is Try for a call that must be answered, with whatever status.
func (a API) Do(method, path, body string, headers ...string) Response {
	a.t.Helper()
	r, err := a.Try(method, path, body, headers...)
	if err != nil {
		a.t.Fatal(err)
	}
	return r
}

// Get returns the JSON at path, or an error for any status but 200.
func Get[T any](a API, path string) (value T, err error) {
	r, err := a.Try(http.MethodGet, path, "")
	if err != nil {
		return value, err
	}
	if r.Status != http.StatusOK {
		return value, fmt.Errorf("GET %s%s: %v", a.address, path, r)
	}
	err = json.Unmarshal([]byte(r.Body), &value)
	return value, err
}

func mustGet[T any](a API, path string) T {
	a.t.Helper()
	return Decode[T](a.t, a.Do(http.MethodGet, path, "").Expect(a.t, http.StatusOK))
}

// Membership is GET /v1/cluster.
func (a API) Membership() Membership {
	a.t.Helper()
	return mustGet[Membership](a, "/v1/cluster")
}

// Info is GET /v1/node.
func (a API) Info() NodeInfo {
	a.t.Helper()
	return mustGet[NodeInfo](a, "/v1/node")
}

// Placement is GET /v1/node/tenants/NAME.
func (a API) Placement(tenant string) Placement {
	a.t.Helper()
	return mustGet[Placement](a, "/v1/node/tenants/"+tenant)
}

// Tenants is GET /v1/tenants, with a query such as "limit=2", or none.
func (a API) Tenants(query string) TenantList {
	a.t.Helper()
	return mustGet[TenantList](a, "/v1/tenants?"+query)
}

// Status is GET /v1/tenants/NAME/status.
func (a API) Status(tenant string) TenantStatus {
	a.t.Helper()
	return mustGet[TenantStatus](a, "/v1/tenants/"+tenant+"/status")
}

// Put starts a rollout of a tenant's document, and does not wait for it.
func (a API) Put(tenant, document string) Rollout {
	a.t.Helper()
	return Decode[Rollout](a.t, a.Do(http.MethodPut, "/v1/tenants/"+tenant, document).Expect(a.t, http.StatusAccepted))
}

// Deploy rolls a tenant's document out, and fails the test unless that completes.
func (a API) Deploy(tenant, document string) Rollout {
	a.t.Helper()
	return Decode[Rollout](a.t, a.Do(http.MethodPut, "/v1/tenants/"+tenant+"?wait=true", document).Expect(a.t, http.StatusOK))
}

// AwaitRollout waits until a rollout is as wanted, for instance Rollout.Ended.
func (a API) AwaitRollout(id string, wanted func(Rollout) bool) (r Rollout) {
	a.t.Helper()
	Eventually(a.t, "rollout "+id+" is as wanted", func() (err error) {
		if r, err = Get[Rollout](a, "/v1/rollouts/"+id); err == nil && !wanted(r) {
			return fmt.Errorf("%+v", r)
		}
		return err
	})
	return r
}
