package action

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant"
	"lintel/proxy/rules"
)

// Bounds on what one call may write.
const (
	maxFields, maxFieldBytes = 100, 32 << 10 // headers and cookies together
	maxTarget                = 16 << 10
	maxBody                  = 256 << 10
	maxNotes                 = 4
)

const setCookie = "set-cookie"

// ErrInvalid is wrapped by every error of Read.
var ErrInvalid = errors.New("the handler's result cannot be used")

// returned is an event as it comes back. A part that is missing is taken to be untouched.
type returned struct {
	Request *struct {
		URI         *string          `json:"uri"`
		Method      *string          `json:"method"`
		QueryString *string          `json:"query_string"`
		Headers     map[string]*text `json:"headers"`
	} `json:"request"`
	Response *struct {
		Code    json.Number      `json:"response_code"`
		Headers map[string]*text `json:"headers"`
		Cookies []string         `json:"set_cookie_headers"`
		Body    *string          `json:"body"`
	} `json:"response"`
	Origin *struct {
		ID json.Number `json:"id"`
	} `json:"origin"`
}

// text is a header's value, which a script may also give as a number or a boolean.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	switch value[0] {
	case '{', '[':
		return errors.New("a header's value must be a string")
	case '"':
		if bytes.IndexByte(value, '\\') >= 0 {
			return json.Unmarshal(value, (*string)(t))
		}
		value = value[1 : len(value)-1]
	}
	*t = text(value)
	return nil
}

// Read compares what a handler returned with the event that it was given.
func (e *Event) Read(result []byte) (*Changes, error) {
	r := reader{sent: e, changes: &Changes{Origin: e.Origin.ID}}
	if err := r.read(result); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return r.changes, nil
}

type reader struct {
	sent          *Event
	changes       *Changes
	fields, bytes int
}

func (r *reader) read(result []byte) error {
	var got returned
	err := json.Unmarshal(result, &got)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%.80s cannot be of the type %.20s", cmp.Or(mismatch.Field, "the event"), mismatch.Value)
	} else if err != nil {
		return fmt.Errorf("%.200s", err.Error())
	}
	if got.Request == nil && got.Response == nil && got.Origin == nil {
		return errors.New("it is not the event; end the handler with `return event`")
	}
	if r.sent.HookPoint == AtRequest {
		r.origin(&got)
		err = r.request(&got)
	}
	if err = cmp.Or(err, r.response(&got)); err == nil && (r.fields > maxFields || r.bytes > maxFieldBytes) {
		return fmt.Errorf("it writes %d headers and cookies of %d bytes; the limits are %d and %d", r.fields, r.bytes, maxFields, maxFieldBytes)
	}
	return err
}

func (r *reader) note(format string, args ...any) {
	if len(r.changes.Notes) < maxNotes {
		r.changes.Notes = append(r.changes.Notes, fmt.Sprintf(format, args...))
	}
}

func (r *reader) origin(got *returned) {
	if got.Origin == nil || got.Origin.ID == "" {
		return
	}
	r.changes.Origin = UsualOrigin
	id, err := strconv.Atoi(string(got.Origin.ID))
	switch {
	case id == UsualOrigin:
	case err == nil && slices.ContainsFunc(r.sent.OriginData, func(o Origin) bool { return o.ID == id && o.Healthy }):
		r.changes.Origin = id
	default:
		r.note("origin.id %.20s is no healthy origin, so the usual choice is made", got.Origin.ID)
	}
}

func (r *reader) request(got *returned) (err error) {
	request, sent, c := got.Request, &r.sent.Request, r.changes
	if request == nil {
		return nil
	}
	if differs(request.Method, sent.Method) {
		r.note("request.method is read-only")
	}
	safe := true
	if differs(request.URI, sent.URI) {
		c.path, safe = rules.SafePath(*request.URI)
	}
	if c.newQuery = differs(request.QueryString, sent.QueryString); c.newQuery {
		c.query = rules.SafeQuery(strings.TrimPrefix(*request.QueryString, "?"))
	}
	c.unsafe = !safe || len(c.path)+len(c.query) > maxTarget
	c.request, err = r.header(sent.Headers, request.Headers)
	return err
}

func differs(got *string, sent string) bool { return got != nil && *got != sent }

func (r *reader) response(got *returned) (err error) {
	response, sent, c := got.Response, &r.sent.Response, r.changes
	if response == nil {
		return nil
	}
	// Scripts say "go on" with 200 at either hook, so it is a status only for a body that replaces the origin's.
	newBody := response.Body != nil && r.sent.HookPoint == AtResponse
	switch code, err := strconv.Atoi(string(cmp.Or(response.Code, "0"))); {
	case err == nil && (code == 0 || code == sent.Code || code == http.StatusOK && !newBody):
	case err == nil && code >= http.StatusOK && code <= 599:
		c.Status = code
	default:
		return fmt.Errorf("response.response_code is %.20s; it must be 0, or from 200 to 599", response.Code)
	}
	if body := response.Body; body != nil && len(*body) > maxBody {
		return fmt.Errorf("response.body has %d bytes; the limit is %d", len(*body), maxBody)
	} else if newBody || body != nil && c.Status != 0 {
		c.Body = append([]byte{}, *body...)
	} else if body != nil && *body != "" {
		r.note("response.body is dropped, since a response_code of 0 or 200 goes on")
	}
	if c.response, err = r.header(sent.Headers, response.Headers); err != nil {
		return err
	}
	// As a header, a cookie would replace the origin's, which the script was not shown there.
	if f, written := c.response[setCookie]; written && f.value != nil {
		delete(c.response, setCookie)
		c.cookies = append(c.cookies, f.value)
	}
	if response.Cookies != nil {
		r.cookies(sent.Cookies, response.Cookies)
	}
	return nil
}

func (r *reader) cookies(sent, got []string) {
	stays := make(map[string]bool, len(sent))
	for _, cookie := range sent {
		stays[cookie] = false
	}
	for _, cookie := range got {
		if _, known := stays[cookie]; !known && cookie != "" {
			r.changes.cookies = append(r.changes.cookies, r.value(setCookie, cookie))
		}
		stays[cookie] = true
	}
	r.changes.cookieStays = stays
}

func (r *reader) value(name, written string) []byte {
	value := append([]byte{}, rules.SafeHeaderValue(written)...)
	r.fields, r.bytes = r.fields+1, r.bytes+len(name)+len(value)
	return value
}

// header lets a name in any case stand for its lower-case one, which the script may have left as it was.
func (r *reader) header(sent map[string]string, got map[string]*text) (edits, error) {
	if got == nil {
		return nil, nil
	}
	all := edits{}
	for name := range sent {
		if _, kept := got[name]; !kept && tenant.CheckEditable(name) == nil {
			all[name] = edit{}
		}
	}
	maps.DeleteFunc(got, func(name string, value *text) bool {
		old, had := sent[name]
		return had && value != nil && string(*value) == old
	})
	for _, name := range slices.Sorted(maps.Keys(got)) {
		switch value := got[name]; {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, fmt.Errorf("%.80q is not the name of a header", name)
		case tenant.CheckEditable(name) != nil:
			// Not an error, or with on_error: continue a stray Content-Length would void a refusal.
			r.note("the header %.80q is read-only", name)
		case value == nil:
			r.fields++
			all[strings.ToLower(name)] = edit{}
		default:
			all[strings.ToLower(name)] = edit{name, r.value(name, string(*value))}
		}
	}
	return all, nil
}
