package http2

import (
	"errors"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/http1"
)

// maxBlockSize bounds an encoded header block with its framing. A block has to be decoded even if it is
// refused, so one that is only somewhat too large costs its stream, and one past this its connection.
const maxBlockSize = 4 * http1.MaxHeadSize

const (
	errProtocol     = h2.ConnectionError(h2.ErrCodeProtocol)
	errFlowControl  = h2.ConnectionError(h2.ErrCodeFlowControl)
	errCompression  = h2.ConnectionError(h2.ErrCodeCompression)
	errStreamClosed = h2.ConnectionError(h2.ErrCodeStreamClosed)
	errExcess       = h2.ConnectionError(h2.ErrCodeEnhanceYourCalm)
)

// resetError is a stream's reset by the peer.
type resetError h2.ErrCode

func (e resetError) Error() string { return "the peer reset the stream: " + h2.ErrCode(e).String() }

// read takes frames until the connection can give no more, and says why.
func (c *session) read() error {
	for frames := 1; ; frames++ {
		if frames%PacedFrames == 0 && c.pace != nil {
			c.pace()
		}
		f, h, err := c.nextFrame()
		if err := c.take(f, h, err); err != nil {
			return err
		}
	}
}

// nextFrame reads a frame. If it starts a header block, all of that is read and decoded too.
func (c *session) nextFrame() (h2.Frame, *head, error) {
	header, err := c.framer.ReadFrameHeader()
	if err != nil {
		return nil, nil, err
	}
	if header.Type != h2.FrameHeaders {
		f, err := c.framer.ReadFrameForHeader(header)
		return f, nil, err
	}
	if !header.Flags.Has(h2.FlagHeadersEndHeaders) || c.input.Buffered() < int(header.Length) {
		c.limitReads(time.Now().Add(c.headTime))
		defer c.limitReads(time.Time{})
	}
	f, err := c.framer.ReadFrameForHeader(header)
	if _, ok := errors.AsType[h2.StreamError](err); ok {
		err = errProtocol // with a block left out, no later one could be decoded
	}
	first, ok := f.(*h2.HeadersFrame)
	if err != nil || !ok {
		return nil, nil, err
	}
	block, err := c.readBlock(first)
	if err != nil {
		return nil, nil, err
	}
	h, err := c.decode(block)
	if err != nil {
		return nil, nil, err
	}
	if h.last = first.StreamEnded(); first.Priority.StreamDep == first.StreamID {
		h.malformed = "a stream depends on itself"
	}
	return f, h, nil
}

// limitReads sets the read deadline, unless that has become the end of the lingering.
func (c *session) limitReads(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		_ = c.conn.SetReadDeadline(deadline) // the read reports a closed connection
	}
}

func (c *session) readBlock(first *h2.HeadersFrame) ([]byte, error) {
	if first.HeadersEnded() {
		return first.HeaderBlockFragment(), nil
	}
	block := append([]byte(nil), first.HeaderBlockFragment()...)
	for frames := 1; len(block)+frames*frameHeaderSize <= maxBlockSize; frames++ {
		f, err := c.framer.ReadFrame()
		if err != nil {
			return nil, err
		}
		next, ok := f.(*h2.ContinuationFrame)
		if !ok {
			return nil, errProtocol
		}
		if block = append(block, next.HeaderBlockFragment()...); next.HeadersEnded() {
			return block, nil
		}
	}
	return nil, errExcess
}

// take acts on what nextFrame returned. Its error ends the connection.
func (c *session) take(f h2.Frame, h *head, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out) > maxBacklog && c.err == nil {
		c.emptied.Wait()
	}
	if c.err != nil {
		return c.err
	}
	c.heard = true
	if err == nil {
		err = c.dispatch(f, h)
	} else if bad, ok := errors.AsType[h2.StreamError](err); ok {
		err = c.reject(bad.StreamID, bad.Code)
	}
	c.flush()
	return err
}

func (c *session) dispatch(f h2.Frame, h *head) error {
	id := f.Header().StreamID
	if !c.greeted && f.Header().Type != h2.FrameSettings {
		return errProtocol
	}
	switch f := f.(type) {
	case *h2.HeadersFrame:
		return c.role.headers(id, c.streams[id], h)
	case *h2.DataFrame:
		return c.takeData(f)
	case *h2.WindowUpdateFrame:
		return c.takeWindowUpdate(id, int64(f.Increment))
	case *h2.RSTStreamFrame:
		if c.unopened(id) {
			return errProtocol
		}
		if s := c.streams[id]; s != nil {
			s.fail(resetError(f.ErrCode))
		}
	case *h2.PriorityFrame:
		if f.StreamDep == id {
			return c.reject(id, h2.ErrCodeProtocol)
		}
	case *h2.SettingsFrame:
		return c.takeSettings(f)
	case *h2.PingFrame:
		if !f.IsAck() {
			_ = c.framer.WritePing(true, f.Data)
		}
		c.role.notice(f)
	case *h2.GoAwayFrame:
		c.role.notice(f)
	case *h2.PushPromiseFrame:
		return errProtocol
	}
	return nil
}

// unopened reports whether no stream has had this id yet. Nothing is pushed, so none has an even one.
func (c *session) unopened(id uint32) bool { return id > c.lastID || id%2 == 0 }

// reject answers a frame that is wrong for its stream.
func (c *session) reject(id uint32, code h2.ErrCode) error {
	switch s := c.streams[id]; {
	case s != nil:
		s.reset(code, violation("a frame breaks the rules of HTTP/2 ("+code.String()+")"))
	case c.unopened(id):
		return errProtocol
	case id > c.lastReset: // or else it may have been sent before the peer knew of a reset
		c.reset(id, code)
	}
	return nil
}

func (c *session) takeData(f *h2.DataFrame) error {
	size, s := int(f.Length), c.streams[f.StreamID]
	if !c.inflow.take(size) {
		return errFlowControl
	}
	kept := 0
	var err error
	switch {
	case s == nil || s.received:
		err = c.reject(f.StreamID, h2.ErrCodeStreamClosed)
	case !s.opened:
		err = c.reject(f.StreamID, h2.ErrCodeProtocol)
	case !s.inflow.take(size):
		err = c.reject(f.StreamID, h2.ErrCodeFlowControl)
	case s.receive(f.Data(), f.StreamEnded()):
		kept = len(f.Data())
		s.refund(size - kept)
	}
	c.refund(0, &c.inflow, size-kept)
	return err
}

func (c *session) takeWindowUpdate(id uint32, increment int64) error {
	switch s := c.streams[id]; {
	case id == 0:
		if c.sendWindow += increment; c.sendWindow > maxWindow {
			return errFlowControl
		}
		c.unblock()
	case c.unopened(id):
		return errProtocol
	case s != nil:
		if s.extraWindow += increment; s.sendWindow() > maxWindow {
			return c.reject(id, h2.ErrCodeFlowControl)
		}
		s.writable.wake()
	}
	return nil
}

func (c *session) takeSettings(f *h2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	err := f.ForeachSetting(func(setting h2.Setting) error {
		switch setting.ID {
		case h2.SettingInitialWindowSize:
			c.peerStreamWindow = int64(setting.Val)
		case h2.SettingHeaderTableSize:
			c.tableResized = true
		}
		return setting.Valid()
	})
	if err != nil {
		return err
	}
	for _, s := range c.streams {
		if s.sendWindow() > maxWindow {
			return errFlowControl
		}
	}
	c.unblock()
	_ = c.framer.WriteSettingsAck()
	c.role.notice(f)
	c.greeted = true
	return nil
}
