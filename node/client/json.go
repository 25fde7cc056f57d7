package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// maxAnswerSize is well above the longest page of a list.
const maxAnswerSize = 1 << 30

// Get returns the JSON at path, which may have a query.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return Send[T](ctx, c, http.MethodGet, path, nil)
}

// Send is Do for a call that is answered with JSON. The body may be nil.
func Send[T any](ctx context.Context, c *Client, method, path string, body io.Reader) (answer T, err error) {
	response, err := c.Do(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerSize)).Decode(&answer); err != nil {
		return answer, unanswered{fmt.Errorf("cannot read the answer of %s to %s %s: %w", c.base.Host, method, path, err)}
	}
	return answer, nil
}

// SendJSON is Send for a body that is a value.
func SendJSON[T, Body any](ctx context.Context, c *Client, method, path string, body Body) (answer T, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return Send[T](ctx, c, method, path, bytes.NewReader(encoded))
}
