package ipc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

type note struct {
	Descriptors
	Text string
}

const (
	repeat  Method[int, []byte]  = "repeat"
	measure Method[[]byte, int]  = "measure"
	wait    Method[None, None]   = "wait"
	write   Method[note, None]   = "write"
	fail    Method[None, string] = "fail"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) (near, far *net.UnixConn) {
	t.Helper()
	path := filepath.Join(t.TempDir(), strings.Repeat("deep ", 40), "test.sock")
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, nil, 0o600)) // left by a dead process
	l, err := Listen(path)
	check(t, err)
	defer l.Close()
	near, err = Dial(t.Context(), path)
	check(t, err)
	far, err = l.AcceptUnix()
	check(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func serve(t *testing.T, handlers ...Handler) *Peer {
	near, far := connect(t)
	NewPeer(far, handlers...)
	return NewPeer(near)
}

func handleRepeat(_ context.Context, _ *Peer, n int) ([]byte, error) {
	return bytes.Repeat([]byte{byte(n)}, n), nil
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	p := serve(t, repeat.Handle(handleRepeat))
	var wg sync.WaitGroup
	for n := range MaxCalls + 500 {
		wg.Go(func() {
			if got, err := repeat.Call(t.Context(), p, n); err != nil || !bytes.Equal(got, bytes.Repeat([]byte{byte(n)}, n)) {
				t.Errorf("call %d: %d bytes, %v", n, len(got), err)
			}
		})
	}
	wg.Wait()
}

func TestAFailedCallLeavesTheConnectionWorking(t *testing.T) {
	p := serve(t, repeat.Handle(handleRepeat), fail.Handle(func(context.Context, *Peer, None) (string, error) {
		return "", fmt.Errorf("reading: %w", io.ErrUnexpectedEOF)
	}))
	if _, err := fail.Call(t.Context(), p, None{}); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || err.Error() != "reading: unexpected EOF" {
		t.Errorf("a handler's error: %v", err)
	}
	if _, err := wait.Call(t.Context(), p, None{}); err == nil || !strings.Contains(err.Error(), `"wait"`) {
		t.Errorf("an unknown call: %v", err)
	}
	if _, err := measure.Call(t.Context(), p, make([]byte, MaxMessageSize)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a large request: %v", err)
	}
	if _, err := repeat.Call(t.Context(), p, MaxMessageSize); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a large reply: %v", err)
	}
	_, err := repeat.Call(t.Context(), p, 1)
	check(t, err)
}

func TestCancellingOrClosingEndsBothCallAndHandler(t *testing.T) {
	for _, want := range []error{context.Canceled, ErrClosed} {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan struct{})
		p := serve(t, wait.Handle(func(handling context.Context, caller *Peer, _ None) (None, error) {
			if errors.Is(want, ErrClosed) {
				caller.Close()
			} else {
				cancel()
			}
			<-handling.Done()
			<-ended
			return None{}, nil
		}))
		if _, err := wait.Call(ctx, p, None{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		ended <- struct{}{}
		cancel()
	}
}

func TestGivingUpOnAProcessThatDoesNotReadBreaksNoFrame(t *testing.T) {
	near, far := connect(t)
	p, large := NewPeer(near), make([]byte, 4<<20)
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		if _, err := measure.Call(ctx, p, large); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
	NewPeer(far, measure.Handle(func(_ context.Context, _ *Peer, b []byte) (int, error) { return len(b), nil }))
	if n, err := measure.Call(t.Context(), p, large); n != len(large) {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestDescriptorsTravelWithTheirOwnMessageAndDoNotLeak(t *testing.T) {
	p := serve(t, write.Handle(func(_ context.Context, _ *Peer, n note) (None, error) {
		defer n.Close()
		_, err := unix.Write(n.FDs[0], []byte(n.Text))
		return None{}, err
	}))
	var wg sync.WaitGroup
	for i := range 50 {
		r, w, err := os.Pipe()
		check(t, err)
		wg.Go(func() {
			defer r.Close()
			n := note{Descriptors{[]int{int(w.Fd())}}, fmt.Sprint(i)}
			_, err := write.Call(t.Context(), p, n)
			_, _ = Method[note, None]("unknown").Call(t.Context(), p, n)
			_ = w.Close()
			if got, _ := io.ReadAll(r); string(got) != n.Text { // it ends only when every copy is closed
				t.Errorf("pipe %d got %q (%v)", i, got, err)
			}
		})
	}
	wg.Wait()
}

func TestABadHeaderEndsTheConnection(t *testing.T) {
	for want, header := range map[string][headerSize]byte{
		"version 9": {9, byte(kindCall)},
		"kind 0":    {Version},
		"too large": {Version, byte(kindCall), 0, 0, 0xff},
		"no call":   {Version, byte(kindReply)},
	} {
		near, far := connect(t)
		p := NewPeer(near)
		_, err := far.Write(header[:])
		check(t, err)
		<-p.Done()
		if err := p.Err(); !errors.Is(err, ErrClosed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADeepSocketIsReachedWithoutProc(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("deep ", 40), "test.sock")
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	var (
		l    net.Listener
		link string
	)
	check(t, throughSymlink(path, func(short string) (err error) {
		link = filepath.Dir(short)
		l, err = net.Listen("unix", short)
		return err
	}))
	defer l.Close()
	check(t, throughSymlink(path, func(short string) error {
		conn, err := net.Dial("unix", short)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	if _, err := os.Lstat(filepath.Dir(link)); err == nil {
		t.Errorf("%s is left behind", link)
	}
}
