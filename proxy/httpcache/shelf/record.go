package shelf

import (
	"math/bits"
	"sync"
)

// Record is immutable until it is released.
type Record struct {
	data   []byte
	buffer *buffer // nil for a record in memory, which is the collector's to free
}

// Bytes returns what was put.
func (r Record) Bytes() []byte { return r.data }

// Release must be called once at most. It does nothing for the zero Record.
func (r Record) Release() {
	if r.buffer != nil {
		r.buffer.home.Put(r.buffer)
	}
}

// buffers are pooled by size: a block, twice that, and so on up to the largest file.
type buffers [blockBits + 1]sync.Pool

type buffer struct {
	bytes []byte
	home  *sync.Pool
}

func (b *buffers) get(size int) *buffer {
	class := bits.Len(uint(size-1) / blockSize)
	if pooled, ok := b[class].Get().(*buffer); ok {
		return pooled
	}
	return &buffer{bytes: make([]byte, min(blockSize<<class, maxFile)), home: &b[class]}
}
