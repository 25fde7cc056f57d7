package compress

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"lintel/proxy/exchange"
)

var errCut = errors.New("cut")

// script is a body that waits at each nil piece.
type script struct {
	exchange.BytesBody
	pieces  [][]byte
	end     error
	trailer exchange.Header
	given   []byte
	waiting func()
}

func (s *script) Ready() bool              { return len(s.pieces) == 0 || s.pieces[0] != nil }
func (s *script) Trailer() exchange.Header { return s.trailer }

func (s *script) Next() ([]byte, error) {
	for ; !s.Ready(); s.pieces = s.pieces[1:] {
		s.waiting()
	}
	if len(s.pieces) == 0 {
		return nil, s.end
	}
	piece := s.pieces[0]
	s.pieces, s.given = s.pieces[1:], append(s.given, piece...)
	return piece, nil
}

type meter time.Duration

func (m *meter) Charge(d time.Duration) { *m += meter(d) }

func prose(seed uint64, size int) (text []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(text) < size {
		text = fmt.Appendf(text, "<li>item %d</li>\n", random.IntN(5000))
	}
	return text[:size]
}

func decode(coding Coding, encoded []byte) (plain []byte, err error) {
	var r io.Reader = bytes.NewReader(encoded)
	switch coding {
	case Brotli:
		r = brotli.NewReader(r)
	case Zstd:
		d, _ := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<windowBits))
		defer d.Close()
		r = d
	default:
		if r, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(r)
}

func begin(c *Compressor, job Job, body exchange.Body, length int) (*exchange.Response, *Stream) {
	x, stream := new(exchange.Exchange), new(Stream)
	x.Response = exchange.Response{Status: 200, Length: int64(length), Header: headerOf("Content-Type: text/html"), Body: body}
	if job.Meter == nil {
		job.Meter = new(meter)
	}
	if c.Prepare(x, job, stream, time.Time{}) {
		c.Encode(x, job, stream)
	}
	return &x.Response, stream
}

func drain(body exchange.Body, into *[]byte) error {
	for {
		piece, err := body.Next()
		if *into = append(*into, piece...); err != nil {
			return err
		}
	}
}

// One Compressor serves all, so encoders are used again after every kind of end.
func TestStreamsHoldNothingBackAndEndAsTheirSource(t *testing.T) {
	c := new(Compressor)
	rapid.Check(t, func(t *rapid.T) {
		coding := Coding(rapid.IntRange(int(Gzip), int(Zstd)).Draw(t, "coding"))
		source := &script{end: rapid.SampledFrom([]error{io.EOF, errCut}).Draw(t, "end"), trailer: headerOf("A: b|Content-Digest: x")}
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 1, 300, feedSize + 1}), 0, 6).Draw(t, "sizes") {
			source.pieces = append(source.pieces, prose(uint64(i), size))
		}
		var encoded []byte
		source.waiting = func() {
			if plain, _ := decode(coding, encoded); !bytes.Equal(plain, source.given) {
				t.Fatalf("%d of %d bytes were out when the source waited", len(plain), len(source.given))
			}
		}
		var spent meter
		r, stream := begin(c, Job{Wish: Wish{Coding: coding}, Meter: &spent}, source, exchange.UnknownLength)
		end := drain(r.Body, &encoded)
		plain, err := decode(coding, encoded)
		switch {
		case !errors.Is(end, source.end) || !bytes.Equal(plain, source.given):
			t.Fatalf("%d of %d bytes, and then %v", len(plain), len(source.given), end)
		case len(plain) > 0 && (err == nil) != errors.Is(end, io.EOF):
			t.Fatalf("the source ended with %v, and decoding with %v", end, err)
		case linesOf(r.Body.Trailer()) != "A: b":
			t.Fatalf("the trailer is %q", linesOf(r.Body.Trailer()))
		case len(plain) > feedSize && spent == 0:
			t.Fatal("nothing was charged")
		case stream.Close(time.Time{}) != nil || c.total != 0 || len(c.held) != 0:
			t.Fatalf("%d bytes are held after the end", c.total)
		}
	})
}

func TestEncodersTakeNoMoreThanIsReserved(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	text := prose(1, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text[1<<20:])
	for coding := Gzip; coding < codings; coding++ {
		before := heap()
		r, _ := begin(new(Compressor), Job{Wish: Wish{Coding: coding}}, &exchange.BytesBody{Rest: text}, len(text))
		_ = drain(r.Body, new([]byte))
		if taken := heap() - before; taken > encoderMemory[coding] || taken < encoderMemory[coding]/2 {
			t.Errorf("%v takes %d KiB, and reserves %d", coding, taken>>10, encoderMemory[coding]>>10)
		}
		runtime.KeepAlive(r)
	}
	runtime.KeepAlive(text)
}

func TestOneTenantsStreamsLeaveRoomForOthers(t *testing.T) {
	c := new(Compressor)
	for c.reserve("flood", 1<<20) {
	}
	if r, stream := begin(c, Job{Wish: Wish{Coding: Gzip}, Tenant: "flood"}, new(script), 999); stream.Open() || r.Length != 999 || len(r.Header) != 2 {
		t.Errorf("a reply without room became %q", linesOf(r.Header))
	}
	if _, stream := begin(c, Job{Wish: Wish{Coding: Gzip}, Tenant: "other"}, new(script), 999); !stream.Open() {
		t.Error("another tenant got no room")
	}
	for i := range 1000 {
		c.reserve(fmt.Sprint(i), 1<<20)
	}
	if c.total > streamsMemory {
		t.Errorf("%d bytes are held", c.total)
	}
}

func TestStoredBodiesAreCompressedOnce(t *testing.T) {
	c, text := new(Compressor), prose(1, 5000)
	for i, step := range []struct {
		tenant   string
		id       uint64
		coding   Coding
		end      error
		recalled bool
	}{
		{"a", 1, Gzip, errCut, false}, {"a", 1, Gzip, io.EOF, false}, {"a", 1, Gzip, io.EOF, true},
		{"a", 1, Zstd, io.EOF, false}, {"a", 2, Gzip, io.EOF, false}, {"b", 1, Gzip, io.EOF, false},
		{"a", 0, Gzip, io.EOF, false}, {"a", 0, Gzip, io.EOF, false}, {"a", 1, Zstd, io.EOF, true},
	} {
		source := &script{pieces: [][]byte{text}, end: step.end}
		r, stream := begin(c, Job{Wish: Wish{Coding: step.coding}, Tenant: step.tenant, StoredID: step.id}, source, len(text))
		var encoded []byte
		_ = drain(r.Body, &encoded)
		plain, _ := decode(step.coding, encoded)
		if recalled := source.given == nil; recalled != step.recalled || !bytes.Equal(plain, text) || recalled && r.Length != int64(len(encoded)) {
			t.Errorf("step %d: recalled %v, %d bytes of a stated %d decode to %d", i, recalled, len(encoded), r.Length, len(plain))
		}
		if stream.Open() {
			_ = stream.Close(time.Time{})
		}
	}
}

func TestTheMemoIsBoundedAndFair(t *testing.T) {
	var m memo
	now, body, modest := time.Now(), make([]byte, 1<<20), key{tenant: "modest"}
	m.put(modest, body, now)
	for id := range uint64(100) {
		m.put(key{tenant: "flood", stored: id}, body, now)
	}
	if _, kept := m.get(modest, now.Add(time.Minute)); !kept || m.size > memoSize {
		t.Errorf("kept %v, in %d bytes", kept, m.size)
	}
	if m.tidy(now.Add(memoIdle + time.Second)); len(m.entries) != 1 || len(m.holdings) != 1 {
		t.Errorf("%d entries outlast their use", len(m.entries))
	}
}
