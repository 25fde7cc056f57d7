package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	visitInterval = 25 * time.Millisecond
	visitTimeout  = 2 * time.Second
)

// origins are three releases of one small shop, the last of them broken.
type origins struct{ blue, green, broken origin }

type origin struct {
	url    string
	server *http.Server
}

func startOrigins() (o origins, err error) {
	if o.blue, err = startOrigin(http.StatusOK, "Welcome to the blue shop."); err != nil {
		return o, err
	}
	if o.green, err = startOrigin(http.StatusOK, "Welcome to the green shop."); err != nil {
		return o, err
	}
	o.broken, err = startOrigin(http.StatusInternalServerError, "This release of the shop is broken.")
	return o, err
}

func (o origins) close() {
	for _, each := range []origin{o.blue, o.green, o.broken} {
		each.server.Close()
	}
}

func startOrigin(status int, text string) (origin, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return origin{}, err
	}
	server := &http.Server{ReadHeaderTimeout: visitTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintln(w, text)
	})}
	go func() { _ = server.Serve(listener) }() // ends with close
	return origin{url: "http://" + listener.Addr().String(), server: server}, nil
}

// visit gives one node the traffic by which the gates judge a change.
func visit(ctx context.Context, address string) {
	client := &http.Client{Transport: &http.Transport{}, Timeout: visitTimeout}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return
	}
	request.Host = host
	for ; ctx.Err() == nil; time.Sleep(visitInterval) {
		if response, err := client.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
}
