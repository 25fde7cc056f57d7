package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/raftfsm"
)

// Lists give defaultPage entries unless asked, and never more than maxPage.
const (
	defaultPage = 100
	maxPage     = 10_000
)

func badQuery(detail string) *api.Problem {
	return fail(http.StatusBadRequest, "invalid_parameter", "%s", detail)
}

func parseQuery(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, badQuery("the query cannot be read: " + err.Error())
	}
	for name, values := range query {
		if len(values) > 1 && name != "header" {
			return nil, badQuery(fmt.Sprintf("the parameter %q is given more than once", name))
		}
	}
	return query, nil
}

// flag reads a parameter that is true or false. Its name alone means true.
func flag(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	if query.Get(name) == "" {
		return query.Has(name), nil
	}
	value, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, badQuery(fmt.Sprintf("%s is true or false, not %q", name, query.Get(name)))
	}
	return value, nil
}

// count64 reads a parameter that is a whole number, or absent.
func count64(r *http.Request, name string) (uint64, error) {
	text := cmp.Or(r.URL.Query().Get(name), "0")
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, badQuery(fmt.Sprintf("%s is a whole number, not %q", name, text))
	}
	return number, nil
}

// author is who the audit trail names: the caller's token, or else its address and whom its From header names.
func (a *API) author(r *http.Request) string {
	if name := callerOf(r.Context()).Name; name != "" {
		return name
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if from := strings.ToValidUTF8(r.Header.Get("From"), "?"); from != "" {
		return fmt.Sprintf("%.100s at %s through %s", from, address, a.Name)
	}
	return address + " through " + a.Name
}

// propose commits a command in the name of whoever sent r, unless its token has ended meanwhile.
func (a *API) propose(r *http.Request, command raftfsm.Command) (raftfsm.Result, error) {
	if caller := callerOf(r.Context()); caller.Name != "" {
		if _, err := a.verify(caller); err != nil {
			return raftfsm.Result{}, err
		}
	}
	command.Author = a.author(r)
	result, err := a.Cluster.Propose(r.Context(), command)
	if result.Refused && result.Rejections[0].Code == raftfsm.OlderMembers {
		return result, conflict(result.Rejections[0])
	}
	return result, err
}

func pageLimit(r *http.Request) (int, error) {
	if !r.URL.Query().Has("limit") {
		return defaultPage, nil
	}
	text := r.URL.Query().Get("limit")
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, badQuery(fmt.Sprintf("limit is a number from 1 to %d, not %q", maxPage, text))
	}
	return min(limit, maxPage), nil
}

// body is a request's body, bounded in size and in how long it may stall. Its
// errors are problems.
type body struct {
	source  io.Reader
	control *http.ResponseController
	limit   int64
}

func openBody(w http.ResponseWriter, r *http.Request, limit int64) (io.Reader, error) {
	b := &body{source: http.MaxBytesReader(w, r.Body, limit), control: http.NewResponseController(w), limit: limit}
	if r.ContentLength > limit {
		return nil, b.tooLarge()
	}
	return b, nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	b, err := openBody(w, r, limit)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(b)
}

// readText is readBody for what this process parses itself, however it was encoded.
func readText(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	b, err := openBody(w, r, limit)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(tenant.NewTextReader(b))
}

// discardBody reads on, for a moment, what is left of a refused request. Closing
// on a client that is still sending would reset it before it saw the answer.
func discardBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 || r.Header.Get("Expect") != "" { // then it listens as it sends
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(discardTimeout))
	if _, err := io.Copy(io.Discard, r.Body); err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
}

func (b *body) Read(p []byte) (int, error) {
	// The deadline must not outlast the read: it would cancel a request that waits.
	_ = b.control.SetReadDeadline(time.Now().Add(bodyTimeout))
	n, err := b.source.Read(p)
	_ = b.control.SetReadDeadline(time.Time{})

	var tooLarge *http.MaxBytesError
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.As(err, &tooLarge):
		return n, b.tooLarge()
	default:
		return n, fail(http.StatusBadRequest, "incomplete_body", "the body was cut off, and nothing was stored: %v", err)
	}
}

func (b *body) tooLarge() *api.Problem {
	size := fmt.Sprintf("%d KiB", b.limit>>10)
	if b.limit >= 1<<20 {
		size = fmt.Sprintf("%d MiB", b.limit>>20)
	}
	return fail(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than the limit of %s, and nothing was stored", size)
}
