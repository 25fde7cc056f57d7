package ipc

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"sync"
)

// codec turns messages into gob and back. Each body stands alone: it describes its types, and then holds
// its value. To write and compile those descriptions costs far more than a small value does, so encoders
// and decoders that have done it are used again. A message may therefore hold no interface.
type codec struct {
	encoders, decoders pools
}

// pools has a sync.Pool for each type of message.
type pools struct{ byType sync.Map }

func (p *pools) of(t reflect.Type) *sync.Pool {
	found, ok := p.byType.Load(t)
	if !ok {
		found, _ = p.byType.LoadOrStore(t, &sync.Pool{})
	}
	pool, _ := found.(*sync.Pool)
	return pool
}

type encoder struct {
	gob   *gob.Encoder
	out   bytes.Buffer
	types []byte // which it wrote once, and will not write again
}

func marshal[T any](c *codec, message T) ([]byte, error) {
	pool := c.encoders.of(reflect.TypeFor[T]())
	e, used := pool.Get().(*encoder)
	if !used {
		e = &encoder{}
		e.gob = gob.NewEncoder(&e.out)
	}
	e.out.Write(e.types)
	if err := e.gob.Encode(message); err != nil {
		return nil, err
	}
	body := e.out.Bytes()
	e.out = bytes.Buffer{} // the body is the caller's now
	if !used {
		e.types = bytes.Clone(typesIn(body))
	}
	pool.Put(e)
	return body, nil
}

type decoder struct {
	gob   *gob.Decoder
	in    bytes.Reader
	types []byte // which it has read, and would refuse to read again
}

func unmarshal[T any](c *codec, body []byte) (message T, err error) {
	pool, types := c.decoders.of(reflect.TypeFor[T]()), typesIn(body)
	d, used := pool.Get().(*decoder)
	if used && bytes.Equal(d.types, types) {
		body = body[len(types):]
	} else {
		d = &decoder{types: bytes.Clone(types)}
		d.gob = gob.NewDecoder(&d.in)
	}
	d.in.Reset(body)
	if err = d.gob.Decode(&message); err == nil {
		d.in.Reset(nil)
		pool.Put(d)
	}
	return message, err
}

// typesIn returns all of a body's items but the last, which is the value. Each item follows its length:
// one byte if that is under 128, and otherwise the negated number of bytes, and those, big-endian.
func typesIn(body []byte) []byte {
	for start := 0; start < len(body); {
		next, length := start+1, uint64(body[start])
		if length >= 128 {
			digits := body[next:min(len(body), next+256-int(length))]
			next, length = next+len(digits), 0
			for _, digit := range digits {
				length = length<<8 | uint64(digit)
			}
		}
		if length >= uint64(len(body)-next) {
			return body[:start]
		}
		start = next + int(length)
	}
	return nil
}
