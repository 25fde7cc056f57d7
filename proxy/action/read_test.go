package action

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant"
	"lintel/proxy/action/script"
	"lintel/proxy/exchange"
	"lintel/proxy/origin"
)

func fields(lines ...string) (h exchange.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add([]byte(name), []byte(value))
	}
	return h
}

func spelt(h exchange.Header) (text string) {
	for _, f := range h {
		text += fmt.Sprintf("|%s: %s", f.Name, f.Value)
	}
	return text
}

const (
	asked    = "|A: 1|X_User: \xff|a: 2|CDN-Loop: x"
	answered = "|Set-Cookie: a=\xff|ETag: e|Set-Cookie: b=2"
)

func sample(hook Hook, status int) (*exchange.Exchange, *Event) {
	x := &exchange.Exchange{Request: exchange.Request{
		Method: []byte("GET"), Target: []byte("/p\xff?q=\xfe"), Authority: []byte("shop.test"),
		Header: fields(strings.Split(asked, "|")[1:]...), Length: exchange.UnknownLength,
	}}
	if hook == AtResponse {
		x.Response = exchange.Response{Status: status, Header: fields(strings.Split(answered, "|")[1:]...), Length: 3, Body: &exchange.BytesBody{Rest: []byte("old")}}
	}
	return x, NewEvent(hook, x, []origin.Candidate{{Index: 0}, {Index: 2, Healthy: true}}, UsualOrigin, map[string]string{})
}

// outcome applies a result as a worker does.
func outcome(x *exchange.Exchange, e *Event, result []byte) string {
	c, err := e.Read(result)
	switch {
	case err != nil:
		return err.Error()
	case e.HookPoint == AtResponse || c.Status != 0:
		var body []byte
		if c.EditResponse(&x.Response); x.Response.Body != nil {
			body, _ = x.Response.Body.Next()
		}
		return fmt.Sprintf("%d %d %s%s", x.Response.Status, x.Response.Length, body, spelt(x.Response.Header))
	}
	if c.EditRequest(x); x.Failure != nil {
		return fmt.Sprint("refused ", x.Failure.Status)
	}
	c.EditResponseHeader(&x.Response.Header)
	return fmt.Sprintf("%d %s%s notes=%d%s", c.Origin, x.Request.Target, spelt(x.Request.Header), len(c.Notes), spelt(x.Response.Header))
}

// edited is the event's own JSON, with one piece replaced.
func edited(t *testing.T, e *Event, old, replacement string) []byte {
	if !bytes.Contains(e.JSON(), []byte(old)) {
		t.Fatalf("%s has no %s", e.JSON(), old)
	}
	return bytes.Replace(e.JSON(), []byte(old), []byte(replacement), 1)
}

func TestChangesAtTheRequest(t *testing.T) {
	const target, a, code = "/p\xff?q=\xfe", `"a":"1, 2"`, `"response_code":0,"headers":{}`
	for _, c := range [][3]string{
		{a, a, "-1 " + target + asked + " notes=0"},
		{a + ",", "", "-1 " + target + "|X_User: \xff|CDN-Loop: x notes=0"},
		{a, a + `,"A":7`, "-1 " + target + "|X_User: \xff|CDN-Loop: x|A: 7 notes=0"},
		{a, a + `,"x-user":" u\r\nB: c"`, "-1 " + target + "|A: 1|a: 2|CDN-Loop: x|x-user: u%0D%0AB: c notes=0"},
		{a, a + `,"Transfer-Encoding":"chunked","content_length":1,"Host":"b"`, "-1 " + target + asked + " notes=3"},
		{`"cdn-loop":"x",`, "", "-1 " + target + asked + " notes=0"},
		{a, `"b: c":"d"`, "is not the name of a header"},
		{a, `"b":["d"]`, "must be a string"},
		{a, `"b":"` + strings.Repeat("x", maxFieldBytes) + `"`, "the limits are"},
		{`"GET"`, `"PUT"`, "notes=1"},
		{"\"/p\ufffd\"", `"//a b?#\r\n%41%"`, "-1 /a%20b%3F%23%0D%0A%41%25?q=\xfe|"},
		{"\"/p\ufffd\"", `""`, "-1 /?q=\xfe|"},
		{"\"/p\ufffd\"", `"/a/%2e%2e/b"`, "refused 400"},
		{"\"q=\ufffd\"", `"?a=b c&d#"`, "-1 /p\xff?a=b%20c&d%23|"},
		{"\"q=\ufffd\"", `""`, "-1 /p\xff|"},
		{`{"id":-1}`, `{"id":2}`, "2 " + target + asked + " notes=0"},
		{`{"id":-1}`, `{"id":0}`, "-1 " + target + asked + " notes=1"},
		{`{"id":-1}`, `{"id":1e99}`, "-1 " + target + asked + " notes=1"},
		{code, `"response_code":200,"body":"b","headers":{"B":true,"set-cookie":"c=3"}`, "notes=1|B: true|Set-Cookie: c=3"},
		{code, `"response_code":302,"headers":{"location":"/x"}`, "302 0 |location: /x"},
		{code, `"response_code":"403","body":"no"`, "403 2 no|Content-Type: text/plain"},
		{code, `"response_code":204,"body":"no"`, "204 -1 "},
		{code, `"response_code":101`, "from 200 to 599"},
		{code, `"response_code":403,"body":{}`, "response.body cannot be of the type object"},
	} {
		x, e := sample(AtRequest, 0)
		if got := outcome(x, e, edited(t, e, c[0], c[1])); !strings.Contains(got, c[2]) {
			t.Errorf("%.80s: got %q, want %q", c[1], got, c[2])
		}
	}
}

func TestChangesAtTheResponse(t *testing.T) {
	const cookies = "|Set-Cookie: a=\xff|Set-Cookie: b=2"
	for _, c := range []struct {
		status         int
		response, want string
	}{
		{404, `"response_code":0`, "404 3 old" + answered},
		{404, `"response_code":200`, "404 3 old" + answered},
		{302, `"response_code":200,"body":null`, "302 3 old" + answered},
		{404, `"response_code":200,"body":""`, "200 0 " + cookies},
		{404, `"response_code":404,"body":""`, "404 0 " + cookies},
		{404, `"response_code":410`, "410 3 old" + answered},
		{999, `"response_code":999`, "999 3 old" + answered},
		{206, `"response_code":203`, "206 3 old" + answered},
		{304, `"response_code":200`, "304 3 old" + answered},
		{206, `"response_code":403`, "403 0 " + cookies},
		{200, `"response_code":304`, "304 -1 " + answered},
		{200, `"body":""`, "200 0 " + cookies},
		{206, `"body":"fresh"`, "200 5 fresh" + cookies + "|Content-Type: text/plain; charset=utf-8"},
		{200, `"set_cookie_headers":["a=\ufffd","c=3\n"]`, "200 3 old|Set-Cookie: a=\xff|ETag: e|Set-Cookie: c=3%0A"},
		{200, `"headers":{"content-length":"9"}`, "200 3 old" + cookies},
	} {
		x, e := sample(AtResponse, c.status)
		if got := outcome(x, e, []byte(`{"response":{`+c.response+`}}`)); got != c.want {
			t.Errorf("%d with %s: got %q, want %q", c.status, c.response, got, c.want)
		}
	}
	if x, e := sample(AtResponse, 200); outcome(x, e, e.JSON()) != "200 3 old"+answered {
		t.Error("an event that was left alone changed the response")
	}
}

func TestAResultThatIsNoEvent(t *testing.T) {
	for _, result := range []string{"", "null", "{}", "7", `"event"`, "[]", `{"request":`} {
		_, e := sample(AtRequest, 0)
		if _, err := e.Read([]byte(result)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: got %v", result, err)
		}
	}
}

func TestADocumentsBoundsAreTheRunners(t *testing.T) {
	document := [...]int{tenant.MaxScriptLength, int(tenant.MaxScriptTimeout), tenant.MinScriptMemory, tenant.MaxScriptMemory}
	if runner := [...]int{script.MaxSource, int(script.MaxTimeout), script.MinMemory, script.MaxMemory}; document != runner {
		t.Errorf("a document has %v, and a runner %v", document, runner)
	}
}

// FuzzRead holds that nothing which a runner sends can break a message.
func FuzzRead(f *testing.F) {
	for _, hook := range []Hook{AtRequest, AtResponse} {
		_, e := sample(hook, 200)
		f.Add(e.JSON(), hook == AtRequest)
		f.Add([]byte(`{"request":{"uri":"/a b","query_string":"\r","headers":{"te":"a","b":"\n"}},"origin":{"id":2}}`), hook == AtRequest)
		f.Add([]byte(`{"response":{"response_code":302,"body":"b","headers":{"a":1,"b":null},"set_cookie_headers":["\u0000"]}}`), hook == AtRequest)
	}
	f.Fuzz(func(t *testing.T, result []byte, atRequest bool) {
		x, e := sample(map[bool]Hook{true: AtRequest, false: AtResponse}[atRequest], 200)
		if c, err := e.Read(result); err == nil && c.Origin != UsualOrigin && c.Origin != 2 {
			t.Errorf("the origin is %d", c.Origin)
		}
		outcome(x, e, result)
		if target := x.Request.Target; target[0] != '/' || bytes.HasPrefix(target, []byte("//")) || bytes.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r == '#' }) {
			t.Errorf("the target is %q", target)
		}
		if status := x.Response.Status; status != 0 && (status < 200 || status > 599) || x.Response.Length > maxBody {
			t.Errorf("the response is %d, of %d bytes", status, x.Response.Length)
		}
		if !strings.Contains(spelt(x.Request.Header), "|CDN-Loop: x") {
			t.Error("the mark against loops is gone")
		}
		for _, field := range append(x.Request.Header, x.Response.Header...) {
			if spelt(exchange.Header{field}) != "|CDN-Loop: x" && (tenant.CheckEditable(string(field.Name)) != nil || !httpguts.ValidHeaderFieldValue(string(field.Value))) {
				t.Errorf("there is a field %q", field)
			}
		}
	})
}
