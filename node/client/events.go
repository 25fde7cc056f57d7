package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"

	"lintel/node/api"
)

const (
	maxEventSize = 1 << 20
	// maxSilence is three of the signs of life that an idle stream gives.
	maxSilence = 45 * time.Second
)

// Events follows the audit trail from after since: an event's id, a time, or "" for the last 100.
// It ends with an error, if only that of ctx.
func (c *Client) Events(ctx context.Context, since string) iter.Seq2[api.Event, error] {
	return c.events(ctx, url.Values{"since": {since}}, io.ErrUnexpectedEOF)
}

// PastEvents is Events for what has happened so far, and ends there.
func (c *Client) PastEvents(ctx context.Context, since string) iter.Seq2[api.Event, error] {
	return c.events(ctx, url.Values{"since": {since}, "follow": {"false"}}, nil)
}

func (c *Client) events(ctx context.Context, query url.Values, atEnd error) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		silence := time.AfterFunc(maxSilence, cancel)
		defer silence.Stop()
		response, err := c.Do(ctx, http.MethodGet, "/v1/events?"+query.Encode(), nil)
		if err != nil {
			yield(api.Event{}, err)
			return
		}
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, maxEventSize)
		for ; err == nil && lines.Scan(); silence.Reset(maxSilence) {
			silence.Stop() // a slow consumer is no silent server
			if data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); isEvent {
				var event api.Event
				if err = json.Unmarshal(data, &event); err == nil && !yield(event, nil) {
					return
				}
			}
		}
		if err = cmp.Or(lines.Err(), err, atEnd); err != nil {
			yield(api.Event{}, unanswered{fmt.Errorf("the events from %s broke off: %w", c.base.Host, err)})
		}
	}
}
