package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"lintel/raftfsm"
)

const (
	// recentEvents is how many of the past a stream begins with, unless it is told where to.
	recentEvents = 100
	eventsChunk  = 256 << 10
	// eventsKeepAlive is how often an idle stream says that it is still there.
	eventsKeepAlive = 15 * time.Second
)

// streamEvents sends the audit trail as server-sent events, until the client leaves, or with
// ?follow=false as far as it goes now.
func (a *API) streamEvents(w http.ResponseWriter, r *http.Request) error {
	follow, err := flag(r, "follow")
	if err != nil {
		return err
	}
	after, last := uint64(0), uint64(math.MaxUint64)
	if err := a.read(w, r, func(v raftfsm.View) (err error) {
		if !follow && r.URL.Query().Has("follow") {
			last = v.LastEvent()
		}
		after, err = firstEvent(v, cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("since")))
		return err
	}); err != nil {
		return err
	}
	a.follow(w, r, after, last)
	return nil
}

// follow ends after the event last, or when the client leaves, its token ends or the node stops, none of which can be answered.
func (a *API) follow(w http.ResponseWriter, r *http.Request, after, last uint64) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	control := http.NewResponseController(w)
	for chunk := new(bytes.Buffer); r.Method != http.MethodHead && r.Context().Err() == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(bodyTimeout))
		if _, err := chunk.WriteTo(w); err != nil || control.Flush() != nil || after >= last {
			break
		}
		idle, cancel := context.WithTimeout(r.Context(), eventsKeepAlive)
		err := a.Cluster.State.Await(idle, func(v raftfsm.View) bool {
			after = appendEvents(chunk, v, scopeOf(r), after)
			return chunk.Len() > 0 || after >= last
		})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			chunk.WriteString(":\n\n")
		} else if err != nil {
			break
		}
	}
}

// firstEvent returns the id after which a stream begins.
func firstEvent(v raftfsm.View, since string) (uint64, error) {
	if since == "" {
		return v.LastEvent() - min(v.LastEvent(), recentEvents), nil
	}
	if id, err := strconv.ParseUint(since, 10, 64); err == nil {
		return id, nil
	}
	// An unescaped "+" before the zone arrives as a space.
	if moment, err := time.Parse(time.RFC3339, strings.ReplaceAll(since, " ", "+")); err == nil {
		return v.EventBefore(moment), nil
	}
	return 0, badQuery(fmt.Sprintf("since is an event's id, or a time such as 2026-01-02T15:04:05Z, not %q", since))
}

func appendEvents(chunk *bytes.Buffer, v raftfsm.View, scope *raftfsm.Scope, after uint64) (last uint64) {
	for event := range v.Events(after) {
		if shown, ok := showEvent(v, scope, event); ok {
			line, _ := json.Marshal(shown) // it has no field that can fail
			fmt.Fprintf(chunk, "id: %d\ndata: %s\n\n", event.ID, line)
		}
		if after = event.ID; chunk.Len() > eventsChunk {
			break
		}
	}
	return after
}
