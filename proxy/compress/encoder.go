package compress

import (
	"bytes"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// The levels are for compressing while a client waits.
const (
	gzipLevel, brotliLevel = 5, 4
	windowBits             = 17 // gzip's own is 15
)

// encoderMemory is the most heap that one takes. TestEncodersTakeNoMoreThanIsReserved holds it to the truth.
var encoderMemory = [codings]int{Gzip: 1300 << 10, Brotli: 2500 << 10, Zstd: 2500 << 10}

type codec interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// encoder is a codec and what it has written.
type encoder struct {
	codec
	out bytes.Buffer
}

func (c *Compressor) encoder(coding Coding) *encoder {
	e, ok := c.encoders[coding].Get().(*encoder)
	if !ok {
		e = &encoder{codec: newCodec(coding)}
	}
	e.out.Reset()
	e.Reset(&e.out)
	return e
}

// newCodec ignores errors that only a bad option causes.
func newCodec(coding Coding) codec {
	switch coding {
	case Brotli:
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: brotliLevel, LGWin: windowBits})
	case Zstd:
		w, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<windowBits), zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		return w
	default:
		w, _ := gzip.NewWriterLevel(nil, gzipLevel)
		return w
	}
}
