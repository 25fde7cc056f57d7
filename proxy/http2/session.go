package http2

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"lintel/proxy/http1"
)

const (
	// What the protocol starts with. Frames never get larger, either way.
	frameSize     = 16 << 10
	initialWindow = 1<<16 - 1
	tableSize     = 4 << 10

	frameHeaderSize = 9
	maxWindow       = 1<<31 - 1
	maxStreamID     = 1<<31 - 1

	// streamWindow is how much of a body a peer may send ahead of its reader.
	streamWindow = 256 << 10
	// Streams wait while this much output is unwritten. At maxBacklog, which takes a flood of frames
	// that demand answers, so does the reader.
	fullBacklog = 64 << 10
	maxBacklog  = 512 << 10
	// maxKeptOutput is the largest buffer that a connection without streams keeps.
	maxKeptOutput = 32 << 10
	// lingerTime is how long a peer has to read the last frames and close. To close first, with its
	// frames unread, would send a reset that could destroy them.
	lingerTime = 2 * time.Second
)

var errEnded = errors.New("the HTTP/2 connection has ended")

// role is what differs between the two ends of a connection. Its methods are called under the mutex.
type role interface {
	// headers takes a header block. s is nil unless the stream is open.
	headers(id uint32, s *stream, h *head) error
	// notice takes a SETTINGS, GOAWAY or PING frame, after the session has done its part.
	notice(f h2.Frame)
}

// session is a connection, as far as both of its ends are alike.
type session struct {
	conn     net.Conn
	role     role
	silence  time.Duration // the longest that a write may take
	headTime time.Duration // the longest that a header block may take
	window   int           // how much the peer may send ahead, over all streams
	written  chan struct{} // closed when the writer has ended

	// The reader's own. The framer also writes, under mu.
	input   *bufio.Reader
	framer  *h2.Framer
	decoder *hpack.Decoder
	fields  fieldList
	pace    func() // may be nil

	mu        sync.Mutex
	streams   map[uint32]*stream // those that are not closed
	active    int                // streams that their owners have not finished with, closed or not
	lastID    uint32             // of the latest stream
	lastTaken uint32             // of the latest request that this end has acted on
	lastReset uint32             // the highest stream that this end has reset
	greeted   bool               // the peer's first SETTINGS have come
	heard     bool               // a frame has come since this was last cleared
	err       error              // why the connection ended

	sendWindow, peerStreamWindow int64
	inflow                       inflow
	tableResized                 bool // the next header block has to acknowledge a new table size

	out     outbox
	batch   uint64    // counts the times that the writer has taken out
	blocked []*stream // waiting for the connection's window, or for room in out
	filled  sync.Cond // wakes the writer
	emptied sync.Cond // wakes the reader
}

// outbox is the frames that the writer has yet to take.
type outbox []byte

func (o *outbox) Write(p []byte) (int, error) {
	*o = append(*o, p...)
	return len(p), nil
}

// init queues the opening frames. The framer's writes cannot fail, here or anywhere: they go to memory.
func (c *session) init(r role, inputSize int, settings ...h2.Setting) {
	c.role, c.streams, c.written = r, map[uint32]*stream{}, make(chan struct{})
	c.filled.L, c.emptied.L = &c.mu, &c.mu
	c.sendWindow, c.peerStreamWindow, c.inflow.left = initialWindow, initialWindow, c.window
	c.input = bufio.NewReaderSize(c.conn, inputSize)
	c.framer = h2.NewFramer(&c.out, c.input)
	c.framer.SetMaxReadFrameSize(frameSize)
	c.framer.SetReuseFrames()
	c.decoder = hpack.NewDecoder(tableSize, c.collect)

	_ = c.framer.WriteSettings(append(settings, h2.Setting{ID: h2.SettingInitialWindowSize, Val: streamWindow})...)
	_ = c.framer.WriteWindowUpdate(0, uint32(c.window-initialWindow))
}

// flush has the writer send what is queued.
func (c *session) flush() {
	if len(c.out) > 0 {
		c.filled.Signal()
	}
}

// write runs until the connection has ended and its last frames are out.
func (c *session) write() {
	defer close(c.written)
	var batch outbox
	for {
		if batch = c.takeOutput(batch); len(batch) == 0 {
			break
		}
		_ = c.conn.SetWriteDeadline(time.Now().Add(c.silence)) // the write reports a closed connection
		if _, err := c.conn.Write(batch); err != nil {
			c.abort(err)
			return
		}
	}
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(lingerTime))
}

// takeOutput waits for frames, and leaves spare in their place. It returns none only at the end.
func (c *session) takeOutput(spare outbox) outbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out) == 0 && c.err == nil {
		if c.active == 0 && max(cap(spare), cap(c.out)) > maxKeptOutput {
			spare, c.out = nil, nil
		}
		c.filled.Wait()
	}
	if len(c.streams) > 0 && len(c.out) < frameSize {
		// Other streams that are ready to run can share this write.
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	batch := c.out
	c.out = spare[:0]
	c.batch++
	c.unblock()
	c.emptied.Signal()
	return batch
}

func (c *session) unblock() {
	for _, s := range c.blocked {
		s.blocked = false
		s.writable.wake()
	}
	clear(c.blocked)
	c.blocked = c.blocked[:0]
}

// end fails every stream, and lets the writer finish.
func (c *session) end(why error) {
	if c.err != nil {
		return
	}
	c.err = why
	for _, s := range c.streams {
		s.fail(why)
	}
	c.filled.Signal()
	c.emptied.Signal()
}

// goAway is end, with a last word to the peer.
func (c *session) goAway(code h2.ErrCode, why error) {
	if c.err != nil {
		return
	}
	_ = c.framer.WriteGoAway(c.lastTaken, code, nil)
	c.end(why)
}

// abort ends the connection at once. It takes the mutex.
func (c *session) abort(why error) {
	c.mu.Lock()
	c.end(why)
	c.mu.Unlock()
	// Closing TLS would first wait to send an alert.
	conn := c.conn
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

// close follows the error that stopped the reader, and returns when the connection is closed.
func (c *session) close(err error) {
	if errors.Is(err, h2.ErrFrameTooLarge) {
		err = h2.ConnectionError(h2.ErrCodeFrameSize)
	}
	c.mu.Lock()
	if code, ok := errors.AsType[h2.ConnectionError](err); ok {
		c.goAway(h2.ErrCode(code), violation("the frames break the rules of HTTP/2 ("+h2.ErrCode(code).String()+")"))
	} else {
		// Not wrapped: a body must never take this for its io.EOF.
		c.end(fmt.Errorf("%w: %s", errEnded, err.Error()))
	}
	c.mu.Unlock()
	<-c.written
	_, _ = io.Copy(io.Discard, c.input)
	c.abort(errEnded)
}

// inflow is a window that this end has granted.
type inflow struct{ left, owed int }

// take reports whether the peer was allowed n more bytes.
func (f *inflow) take(n int) bool {
	f.left -= n
	return f.left >= 0
}

// refund gives n bytes back to a window, in few frames.
func (c *session) refund(id uint32, f *inflow, n int) {
	if f.owed += n; f.owed >= streamWindow/4 && c.err == nil {
		_ = c.framer.WriteWindowUpdate(id, uint32(f.owed))
		f.left, f.owed = f.left+f.owed, 0
		c.flush()
	}
}

// reset tells the peer that a stream is over.
func (c *session) reset(id uint32, code h2.ErrCode) {
	c.lastReset = max(c.lastReset, id)
	if c.err == nil {
		_ = c.framer.WriteRSTStream(id, code)
		c.flush()
	}
}

func violation(reason string) *http1.Violation {
	return &http1.Violation{Status: http.StatusBadRequest, Reason: reason}
}
