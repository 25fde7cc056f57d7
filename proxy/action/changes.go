package action

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"lintel/proxy/exchange"
)

// Changes is what a handler did to its event, checked.
type Changes struct {
	// Status is 0 if the request is to go on, or if the response keeps its own.
	Status int
	// Body is nil unless it was given.
	Body []byte
	// Origin is the ID of a healthy origin, or UsualOrigin.
	Origin int
	// Notes tell the script's author of what was ignored.
	Notes []string

	path, query       []byte
	newQuery, unsafe  bool
	request, response edits
	cookies           [][]byte        // to be added
	cookieStays       map[string]bool // by the text that the script saw
}

// edits are by lower-case name.
type edits map[string]edit

// edit replaces every line of a field. With no value, it deletes them.
type edit struct {
	name  string
	value []byte
}

// apply leaves all other fields as they are. If loose, what is written also displaces its spellings with "_"
// for "-", which some origins take for the same.
func (all edits) apply(h *exchange.Header, loose bool) {
	if len(all) == 0 {
		return
	}
	twins := map[string]bool{}
	for name := range all {
		twins[strings.ReplaceAll(name, "_", "-")] = loose
	}
	h.DeleteFunc(func(f exchange.Field) bool {
		name := strings.ToLower(string(f.Name))
		_, edited := all[name]
		return edited || strings.Contains(name, "_") && twins[strings.ReplaceAll(name, "_", "-")]
	})
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if e := all[name]; e.value != nil {
			h.Add([]byte(e.name), e.value)
		}
	}
}

// EditRequest changes the request's header and target. A target that cannot be sent fails the exchange
// whatever the action's on_error says, since it is likely to be of the client's making.
func (c *Changes) EditRequest(x *exchange.Exchange) {
	if c.unsafe {
		x.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusBadRequest, Kind: "http_request_denied",
			Detail: "the tenant's action made a URL that has a dot segment or is too long",
		})
		return
	}
	c.request.apply(&x.Request.Header, true)
	path, query, _ := bytes.Cut(x.Request.Target, []byte("?"))
	if c.path == nil && !c.newQuery || string(path) == "*" {
		return
	}
	if c.path != nil {
		path = c.path
	}
	if c.newQuery {
		query = c.query
	}
	if x.Request.Target = path; len(query) > 0 {
		x.Request.Target = slices.Concat(path, []byte("?"), query)
	}
}

// EditResponseHeader changes the list of fields, and none of the bytes that they point to, which may be stored ones.
func (c *Changes) EditResponseHeader(h *exchange.Header) {
	h.DeleteFunc(func(f exchange.Field) bool {
		if !exchange.EqualFold(f.Name, setCookie) {
			return false
		}
		stays, seen := c.cookieStays[shown(f.Value)]
		return seen && !stays
	})
	c.response.apply(h, false)
	for _, cookie := range c.cookies {
		h.Add([]byte("Set-Cookie"), cookie)
	}
}

// EditResponse makes the answer at the request, or changes the one that has come. It reports whether that
// has lost the body that it had.
func (c *Changes) EditResponse(r *exchange.Response) (replaced bool) {
	status := cmp.Or(c.Status, r.Status)
	// Such a reply has only a part of its content, so it cannot pass for the whole, nor a new body for a part.
	partial := r.Status == http.StatusPartialContent || r.Status == http.StatusNotModified
	switch {
	case partial && c.Body == nil && status < http.StatusMultipleChoices && hasContent(status):
		status = r.Status
	case c.Body != nil && c.Status == 0 && (partial || !hasContent(status)):
		status = http.StatusOK
	}
	replaced = c.Body != nil || status != r.Status && (r.Status == 0 || partial || !hasContent(status) || !hasContent(r.Status))
	if status != r.Status {
		r.Status, r.Reason = status, nil
	}
	if replaced {
		c.replaceBody(r)
	}
	c.EditResponseHeader(&r.Header)
	if _, typed := r.Header.Get("Content-Type"); replaced && r.Body != nil && !typed {
		r.Header.Add([]byte("Content-Type"), []byte("text/plain; charset=utf-8"))
	}
	return replaced
}

func hasContent(status int) bool {
	return status != http.StatusNoContent && status != http.StatusResetContent && status != http.StatusNotModified
}

func (c *Changes) replaceBody(r *exchange.Response) {
	r.Body, r.Length = nil, 0
	switch {
	case r.Status == http.StatusNoContent || r.Status == http.StatusNotModified:
		r.Length = exchange.UnknownLength
	case hasContent(r.Status) && len(c.Body) > 0:
		r.Body, r.Length = &exchange.BytesBody{Rest: c.Body}, int64(len(c.Body))
	}
	r.Header.DeleteFunc(func(f exchange.Field) bool {
		switch strings.ToLower(string(f.Name)) {
		case "content-encoding", "content-range", "accept-ranges", "content-md5", "content-digest", "repr-digest", "digest", "trailer":
			return true
		case "etag", "last-modified":
			return r.Status != http.StatusNotModified
		}
		return false
	})
}
