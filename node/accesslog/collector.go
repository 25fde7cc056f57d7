package accesslog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"lintel/node/ipc"
	"lintel/proxy/telemetry"
)

const (
	retryPause = 50 * time.Millisecond
	// batchSize is the longest write that a Linux pipe keeps whole, even if stderr shares it.
	batchSize = 4096
	// lastCall is how long a closing Collector accepts, for workers that dialled just before they ended.
	lastCall = 10 * time.Millisecond
	// closePatience bounds the wait for a destination that takes no more.
	closePatience = time.Second
)

// sender sends a worker's lines to the Collector. While there is none, it waits for the next.
type sender struct {
	socket string
	conn   net.Conn
}

func (s *sender) Write(lines []byte) (int, error) {
	for rest := lines; len(rest) > 0; {
		if s.conn == nil {
			conn, err := ipc.Dial(context.Background(), s.socket)
			if err != nil {
				time.Sleep(retryPause)
				continue
			}
			s.conn = conn
		}
		n, err := s.conn.Write(rest)
		rest = rest[bytes.LastIndexByte(rest[:n], '\n')+1:]
		if err != nil {
			_ = s.conn.Close()
			s.conn = nil
		}
	}
	return len(lines), nil
}

// Collector writes the lines that workers send to it. It is safe for concurrent use.
type Collector struct {
	listener *net.UnixListener
	log      *slog.Logger
	tasks    sync.WaitGroup
	dropped  atomic.Uint64

	mu      sync.Mutex
	out     io.Writer
	failing bool
}

// Collect listens at socket for lines, and writes them to the log at path.
func Collect(path, socket string, log *slog.Logger) (*Collector, error) {
	listener, err := ipc.Listen(socket)
	if err != nil {
		return nil, err
	}
	c := &Collector{listener: listener, log: log, out: &file{path: path}}
	if path == Stdout {
		c.out = os.Stdout
	}
	c.tasks.Go(c.accept)
	return c, nil
}

func (c *Collector) accept() {
	defer c.listener.Close()
	for {
		switch conn, err := c.listener.Accept(); {
		case err == nil:
			c.tasks.Go(func() { c.copyLines(conn) })
		case errors.Is(err, os.ErrDeadlineExceeded):
			return
		default:
			time.Sleep(retryPause)
		}
	}
}

// copyLines leaves out the part of a line with which a dying worker ends.
func (c *Collector) copyLines(conn net.Conn) {
	defer conn.Close()
	lines := bufio.NewReaderSize(conn, telemetry.MaxLineSize)
	var batch []byte
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return
		}
		batch = append(batch, line...)
		buffered, _ := lines.Peek(lines.Buffered())
		if next := bytes.IndexByte(buffered, '\n'); next < 0 || len(batch)+next >= batchSize {
			c.write(batch)
			batch = batch[:0]
		}
	}
}

func (c *Collector) write(lines []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.out.Write(lines)
	c.dropped.Add(uint64(bytes.Count(lines[n:], []byte("\n"))))
	if err != nil && !c.failing {
		c.log.Warn("cannot write the access log; its lines are dropped until it can", "error", err)
	}
	c.failing = err != nil
}

// Dropped counts the lines that the destination refused.
func (c *Collector) Dropped() uint64 { return c.dropped.Load() }

// Close follows the end of the workers. It returns when their last lines are written, or cannot be.
func (c *Collector) Close() {
	_ = c.listener.SetDeadline(time.Now().Add(lastCall)) // fails if it is closed already
	done := make(chan struct{})
	go func() {
		c.tasks.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closePatience):
	}
}
