package admin

import (
	"bytes"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/raftfsm"
)

const (
	ndjson = "application/x-ndjson"
	// exportChunk is how much of an export is read at a time. The state is not
	// held open while a slow client takes it.
	exportChunk = 1 << 20
)

func parseSelector(r *http.Request) (raftfsm.Selector, error) {
	if !r.URL.Query().Has("selector") {
		return nil, nil
	}
	s := raftfsm.Selector{}
	for term := range strings.SplitSeq(r.URL.Query().Get("selector"), ",") {
		key, value, ok := strings.Cut(term, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if _, repeated := s[key]; !ok || key == "" || repeated || strings.HasSuffix(key, "!") || strings.HasPrefix(value, "=") {
			return nil, badQuery(fmt.Sprintf("a selector is such as team=web or team=web,tier=gold, with each label once; %q does not fit", term))
		}
		s[key] = value
	}
	return s, nil
}

// picked yields the tenants that a selector picks, or with none all, after the one named.
func picked(v raftfsm.View, chosen raftfsm.Selector, after string) iter.Seq2[string, raftfsm.Revision] {
	if chosen == nil {
		return v.Tenants(after)
	}
	return func(yield func(string, raftfsm.Revision) bool) {
		for name := range v.Selected(chosen, after) {
			if !yield(name, v.Wanted(name)) {
				return
			}
		}
	}
}

func (a *API) listTenants(w http.ResponseWriter, r *http.Request) error {
	listed, err := parseFilter(r)
	if err != nil {
		return err
	}
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	if strings.Contains(r.Header.Get("Accept"), ndjson) {
		return a.exportTenants(w, r, listed)
	}
	page := api.TenantPage{Tenants: []api.TenantEntry{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		for name, wanted := range listed.tenants(v, r.URL.Query().Get("after")) {
			if len(page.Tenants) == limit {
				page.Next = page.Tenants[limit-1].Name
				break
			}
			page.Tenants = append(page.Tenants, api.TenantEntry{Name: name, Revision: wanted.Number, Hosts: wanted.Hosts, Labels: wanted.Labels})
		}
		if page.Total = len(page.Tenants); page.Next != "" || r.URL.Query().Get("after") != "" {
			page.Total, page.TotalCapped = listed.count(v)
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, page)
}

// exportTenants streams documents in the form that an import takes.
func (a *API) exportTenants(w http.ResponseWriter, r *http.Request, listed filter) error {
	if r.URL.Query().Has("limit") {
		return badQuery("an export is not paged: leave out limit")
	}
	a.catchUp(w, r)
	w.Header().Set("Content-Type", ndjson)
	control := http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()

	var lines bytes.Buffer
	for after, more := r.URL.Query().Get("after"), true; more; lines.Reset() {
		err := a.Cluster.State.Read(func(v raftfsm.View) {
			for name, wanted := range listed.tenants(v, after) {
				// A stored document is a JSON object on one line, and a name needs no escapes.
				fmt.Fprintf(&lines, "{\"name\":%q,%s\n", name, v.MaskedDocument(name, wanted.Number)[1:])
				if after = name; lines.Len() > exportChunk {
					return
				}
			}
			more = false
		})
		if err == nil {
			_ = control.SetWriteDeadline(time.Now().Add(bodyTimeout))
			_, err = w.Write(lines.Bytes())
		}
		if err != nil || more && r.Context().Err() != nil {
			panic(http.ErrAbortHandler) // a part must not pass for the whole
		}
	}
	return nil
}
