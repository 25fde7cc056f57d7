package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"lintel/node/clusterport"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// call is something that one node asks of another: JSON over HTTP on the
// cluster port, addressed by node id.
type call[In, Out any] string

type nothing struct{}

const (
	proposeCall   call[raftfsm.Command, raftfsm.Result] = "/v1/propose"
	readIndexCall call[nothing, uint64]                 = "/v1/read-index"
	reportCall    call[pipeline.Report, reportAnswer]   = "/v1/report"
	enrolCall     call[raftfsm.Node, raftfsm.Result]    = "/v1/enrol"
)

const (
	maxMessage  = 64 << 20
	idleConns   = 32
	idleTimeout = time.Minute
)

var errNoAnswer = errors.New("the node did not answer")

func (c *Cluster) routes() *http.ServeMux {
	mux := http.NewServeMux()
	proposeCall.handle(mux, c.Replica.Propose)
	readIndexCall.handle(mux, func(ctx context.Context, _ nothing) (uint64, error) { return c.Replica.ReadIndex(ctx) })
	reportCall.handle(mux, c.hear)
	dataKeyCall.handle(mux, c.giveDataKey)
	enrolCall.handle(mux, c.admit)
	rotateCall.handle(mux, c.takeStep)
	failedRequestCall.handle(mux, c.findFailedRequest)
	recentCall.handle(mux, c.config.Recent)
	tasteCall.handle(mux, c.tasteHere)
	mux.HandleFunc("POST "+judgePath, c.judgeHere)
	postCall.handle(mux, c.postHere)
	formerCall.handle(mux, c.former)
	vitalsCall.handle(mux, c.vitalsHere)
	c.routeQuarantine(mux)
	c.routePurges(mux)
	c.routeDNS(mux)
	c.routeInsight(mux)
	return mux
}

func (c *Cluster) newServer() *http.Server {
	return &http.Server{
		Handler:     c.routes(),
		ReadTimeout: commitTimeout,
		IdleTimeout: 2 * idleTimeout,
		ErrorLog:    slog.NewLogLogger(c.config.Log.Handler(), slog.LevelDebug),
	}
}

func newClient(c *Cluster) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			id, _, _ := strings.Cut(address, ":")
			return c.dial(ctx, clusterport.Calls, id)
		},
		MaxIdleConnsPerHost: idleConns,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
	}}
}

func (path call[In, Out]) handle(mux *http.ServeMux, answer func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST "+string(path), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxMessage)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		switch out, err := answer(r.Context(), in); {
		case errors.Is(err, raftfsm.ErrNotLeader):
			http.Error(w, err.Error(), http.StatusMisdirectedRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(out) // the caller notices an answer that is cut off
		}
	})
}

// send makes the call at a node, which may be this one.
func (path call[In, Out]) send(ctx context.Context, c *Cluster, node string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+node+string(path), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return out, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	switch {
	case err != nil:
		return out, fmt.Errorf("%w: %w", errNoAnswer, err)
	case response.StatusCode == http.StatusMisdirectedRequest:
		return out, raftfsm.ErrNotLeader
	case response.StatusCode != http.StatusOK:
		return out, errors.New(string(bytes.TrimSpace(answer)))
	}
	err = json.Unmarshal(answer, &out)
	return out, err
}
