package http1

import "sync"

const (
	smallBuffer = 16 << 10
	largeBuffer = MaxHeadSize
	// maxKeptOutput is the most that an output buffer may have grown to and still be reused.
	maxKeptOutput = 4 * largeBuffer
)

// Buffers is the memory that connections borrow while they have bytes in hand. The zero value is
// ready, and it is safe for concurrent use.
type Buffers struct{ small, large, output sync.Pool }

type buffer struct {
	bytes []byte
	home  *sync.Pool // nil if it was not borrowed
}

func (b *Buffers) input(large bool) *buffer {
	if large {
		return borrow(&b.large, largeBuffer)
	}
	return borrow(&b.small, smallBuffer)
}

// emptyOutput returns a buffer to append to.
func (b *Buffers) emptyOutput() *buffer {
	out := borrow(&b.output, smallBuffer)
	out.bytes = out.bytes[:0]
	return out
}

func borrow(pool *sync.Pool, size int) *buffer {
	if b, ok := pool.Get().(*buffer); ok {
		return b
	}
	return &buffer{bytes: make([]byte, size), home: pool}
}

func (b *buffer) giveBack() {
	if b != nil && b.home != nil && cap(b.bytes) <= maxKeptOutput {
		b.home.Put(b)
	}
}
