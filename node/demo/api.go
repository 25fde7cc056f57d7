package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const maxAnswer = 1 << 20

// api is the little of the admin API that the demo uses.
type api struct{ address string }

type clusterInfo struct {
	Leader string
	Nodes  []struct{ Name, Ring, HTTP, Admin string }
}

type rolloutInfo struct {
	ID, State, Stage, Reason string
	Tenants                  []string
}

func (a api) call(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

func get[T any](ctx context.Context, a api, path string) (result T, err error) {
	answer, err := a.call(ctx, http.MethodGet, path, "")
	if err == nil {
		err = json.Unmarshal(answer, &result)
	}
	return result, err
}
