package action

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/origin"
)

// UsualOrigin is the origin.id that leaves the choice to the group.
const UsualOrigin = -1

// Event is what a handler is given. Its texts are valid UTF-8, so that they come back as they went.
type Event struct {
	Request    Request           `json:"request"`
	Response   Response          `json:"response"`
	OriginData []Origin          `json:"origin_data"`
	Origin     Choice            `json:"origin"`
	HookPoint  Hook              `json:"hook_point"`
	Context    map[string]string `json:"context"`
}

// Request is what the origin is to be asked, or was.
type Request struct {
	URI         string            `json:"uri"`
	Method      string            `json:"method"`
	QueryString string            `json:"query_string"`
	Headers     map[string]string `json:"headers"`
}

// Response is empty at the request.
type Response struct {
	Code    int               `json:"response_code"`
	Headers map[string]string `json:"headers"`
	Cookies []string          `json:"set_cookie_headers"`
}

// Origin is one that the handler may choose.
type Origin struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Weight   int    `json:"weight"`
	Priority int    `json:"priority"`
	Healthy  bool   `json:"is_healthy"`
}

// Choice is the ID of an Origin, or UsualOrigin.
type Choice struct {
	ID int `json:"id"`
}

// NewEvent describes an exchange as it stands.
func NewEvent(hook Hook, x *exchange.Exchange, origins []origin.Candidate, chosen int, context map[string]string) *Event {
	path, query, _ := bytes.Cut(x.Request.Target, []byte("?"))
	e := &Event{
		Request:    Request{URI: shown(path), Method: shown(x.Request.Method), QueryString: shown(query), Headers: shownHeader(x.Request.Header, x.Request.Length)},
		Response:   Response{Headers: map[string]string{}, Cookies: []string{}},
		OriginData: make([]Origin, len(origins)), Origin: Choice{chosen}, HookPoint: hook, Context: context,
	}
	e.Request.Headers["host"] = shown(x.Request.Authority)
	if len(x.Request.Upgrade) > 0 {
		e.Request.Headers["upgrade"] = shown(x.Request.Upgrade)
	}
	for i, o := range origins {
		e.OriginData[i] = Origin{o.Index, o.Name, o.Weight, o.Priority, o.Healthy}
	}
	if hook == AtResponse {
		e.Response.Code, e.Response.Headers = x.Response.Status, shownHeader(x.Response.Header, x.Response.Length)
		delete(e.Response.Headers, setCookie)
		for _, f := range x.Response.Header {
			if exchange.EqualFold(f.Name, setCookie) {
				e.Response.Cookies = append(e.Response.Cookies, shown(f.Value))
			}
		}
	}
	return e
}

// JSON is the event as a runner takes it.
func (e *Event) JSON() []byte {
	text, _ := json.Marshal(e) // it has only texts, whole numbers and booleans
	return text
}

func shown(text []byte) string { return strings.ToValidUTF8(string(text), "\ufffd") }

// shownHeader joins the lines of a repeated field.
func shownHeader(h exchange.Header, length int64) map[string]string {
	all := make(map[string]string, len(h)+2)
	repeated := map[string][]string{}
	for _, f := range h {
		name := strings.ToLower(string(f.Name))
		if _, seen := all[name]; seen {
			repeated[name] = append(repeated[name], shown(f.Value))
		} else {
			all[name] = shown(f.Value)
		}
	}
	for name, more := range repeated {
		separator := ", "
		if name == "cookie" {
			separator = "; "
		}
		all[name] += separator + strings.Join(more, separator)
	}
	if length != exchange.UnknownLength {
		all["content-length"] = strconv.FormatInt(length, 10)
	}
	return all
}

// Context adds to the rules' variables the time, and the names that Azure Front Door has for them.
// Target is the client's.
func Context(variables map[string]string, target []byte, now time.Time) map[string]string {
	for _, alias := range [...]struct{ name, variable, prefix string }{
		{"country_code", "country", ""}, {"geo_country", "country", ""}, {"hostname", "host", ""}, {"http_method", "method", ""},
		{"query_string", "query", ""}, {"request_scheme", "scheme", ""},
		{"server_port", "port", ""}, {"ssl_protocol", "tls_version", "TLSv"}, {"url_path", "path", ""},
	} {
		if value, known := variables[alias.variable]; known {
			variables[alias.name] = alias.prefix + value
		}
	}
	variables["is_mobile"] = "0"
	if variables["device"] == "mobile" {
		variables["is_mobile"] = "1"
	}
	variables["request_uri"] = variables["scheme"] + "://" + variables["host"] + string(target)
	variables["now"] = now.UTC().Format(time.RFC3339)
	return variables
}
