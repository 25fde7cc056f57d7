package drill

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"lintel/node/fleet"
	"lintel/node/nap"
)

const (
	floodConnections = 200
	// floodFactor is how many requests a connection sends for each answer. The flood thus outruns any
	// machine, until the sockets' buffers are full.
	floodFactor = 5
	// floodBatch is how many answers it reads between two writes.
	floodBatch  = 8
	redialPause = 100 * time.Millisecond
)

// flood is pipelined requests for one tenant's front page, on one of the drill's own nodes.
type flood struct {
	sent, answered, served atomic.Int64
}

// pour returns one once it has stopped, which it does by itself after length.
func pour(ctx context.Context, n *fleet.Node, t *Tenant, length time.Duration) *flood {
	f := &flood{}
	request := fmt.Appendf(nil, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", t.Host)
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	var streams sync.WaitGroup
	for range floodConnections {
		streams.Go(func() {
			for ctx.Err() == nil {
				f.stream(ctx, n.HTTP, request)
				nap.For(ctx, redialPause)
			}
		})
	}
	streams.Wait()
	return f
}

// stream uses one connection until it breaks or ctx ends.
func (f *flood) stream(ctx context.Context, address string, request []byte) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // what is still queued ends with the flood
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	due := make(chan struct{}, 1)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()
	defer close(due)
	writer.Go(func() {
		batch := bytes.Repeat(request, floodFactor*floodBatch)
		for range due {
			written, _ := conn.Write(batch) // the reader notices a broken connection
			f.sent.Add(int64(written / len(request)))
		}
	})
	for replies := bufio.NewReader(conn); ; {
		select {
		case due <- struct{}{}:
		default: // the socket is full
		}
		for range floodBatch {
			if f.read(replies) != nil {
				return
			}
		}
	}
}

func (f *flood) read(replies *bufio.Reader) error {
	reply, err := http.ReadResponse(replies, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil {
		return err
	}
	f.answered.Add(1)
	if reply.StatusCode == http.StatusOK {
		f.served.Add(1)
	}
	return nil
}
