package acme

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswer      = 1 << 20
	// longestRetryAfter bounds what an authority can ask for.
	longestRetryAfter = 7 * 24 * time.Hour
)

var (
	errHeld  = errors.New("the authority is not to be asked yet")
	errLater = errors.New("the authority is unavailable, and has said for how long")
)

// advice is what the authority's last answer to one attempt said of asking again. The client library
// keeps that to itself.
type advice struct {
	status  int
	retryAt time.Time
}

type adviceKey struct{}

func (a *advice) within(ctx context.Context) context.Context {
	return context.WithValue(ctx, adviceKey{}, a)
}

func adviceIn(ctx context.Context) *advice {
	a, _ := ctx.Value(adviceKey{}).(*advice)
	return a
}

// transport takes down advice, and sends nothing that it forbids: the library would try again at once.
type transport struct {
	*http.Transport
	heldUntil atomic.Int64 // in Unix nanoseconds
}

func newTransport(roots string) *transport {
	t := &transport{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: requestTimeout, MaxIdleConnsPerHost: maxAttempts}}
	if roots != "" {
		t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		t.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(roots))
	}
	return t
}

func (t *transport) holdUntil(until time.Time) {
	t.heldUntil.Store(max(t.heldUntil.Load(), until.UnixNano()))
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	told, now := adviceIn(request.Context()), time.Now()
	switch {
	case now.UnixNano() < t.heldUntil.Load():
		return nil, errHeld
	case told.status >= http.StatusTooManyRequests && now.Before(told.retryAt):
		return nil, errLater
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	*told = advice{response.StatusCode, retryAt(response.Header.Get("Retry-After"), time.Now())}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}

// retryAt reads a Retry-After header. It gives a time that is past for one that says nothing.
func retryAt(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseInt(header, 10, 64); err == nil {
		return now.Add(time.Duration(min(max(seconds, 0), int64(longestRetryAfter/time.Second))) * time.Second)
	}
	at, _ := http.ParseTime(header)
	if latest := now.Add(longestRetryAfter); at.After(latest) {
		return latest
	}
	return at
}
