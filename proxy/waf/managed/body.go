package managed

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// bodyTime bounds the whole wait for the start of a body, which a limit on silence would not.
const bodyTime = time.Minute

// start is as much of a body as is inspected.
type start struct {
	bytes []byte
	cut   bool // more follows
}

// readStart waits for the end, or for more than limit, so that no way of cutting a body into pieces
// changes what is seen. If the body does not come, it fails the exchange.
func readStart(x *exchange.Exchange, limit int) (start, error) {
	r := &x.Request
	if r.ExpectsContinue {
		r.ExpectsContinue = false
		r.Header.Delete("Expect")
		if err := x.Client.Inform(&exchange.Response{Status: http.StatusContinue}); err != nil {
			x.Fail(exchange.ClientGone(err))
			return start{}, err
		}
	}
	b := &readAhead{Body: r.Body}
	r.Body = b
	timeout := time.AfterFunc(bodyTime, b.Body.Interrupt)
	for b.err == nil && len(b.excess) == 0 {
		var piece []byte
		piece, b.err = b.Body.Next()
		n := min(len(piece), limit-len(b.start))
		b.start, b.excess = append(b.start, piece[:n]...), piece[n:]
	}
	if !timeout.Stop() {
		b.err = os.ErrDeadlineExceeded
	}
	if b.err != nil && !errors.Is(b.err, io.EOF) {
		x.Fail(http1.RequestFailure(b.err))
		return start{}, b.err
	}
	return start{b.start, len(b.excess) > 0}, nil
}

// readAhead is a body whose start has been read.
type readAhead struct {
	exchange.Body
	// excess is the rest of the source's last piece, so the source is left alone until it has been handed on.
	start, excess []byte
	err           error // how the source ended, if it did so meanwhile
}

func (b *readAhead) Next() (piece []byte, err error) {
	switch {
	case len(b.start) > 0:
		piece, b.start = b.start, nil
	case len(b.excess) > 0:
		piece, b.excess = b.excess, nil
	case b.err != nil:
		err = b.err
	default:
		piece, err = b.Body.Next()
	}
	return piece, err
}

func (b *readAhead) Ready() bool {
	return len(b.start) > 0 || len(b.excess) > 0 || b.err != nil || b.Body.Ready()
}

func (b *readAhead) Interrupt() {
	if b.err == nil {
		b.Body.Interrupt()
	}
}

// isOpaque picks the requests whose body the tenant lets through unread. One of no stated type is a stream of octets.
func (s *Settings) isOpaque(r *exchange.Request) bool {
	if r.Body == nil || len(s.OpaqueTypes) == 0 {
		return false
	}
	contentType, stated := r.Header.Get("Content-Type")
	if !stated {
		contentType = []byte("application/octet-stream")
	}
	media, _, _ := strings.Cut(string(contentType), ";")
	media = strings.ToLower(strings.TrimSpace(media))
	family, _, _ := strings.Cut(media, "/")
	return slices.Contains(s.OpaqueTypes, media) || slices.Contains(s.OpaqueTypes, family+"/*") && !strings.ContainsAny(media, ", \t")
}

// paddingFor is how many spaces to put after a body, should it be JSON. Coraza calls one malformed whose
// values and their paths come to eight times its size, as an ordinary array of small numbers does.
func paddingFor(body []byte) int {
	const perValue = 8 // which makes room for 64 bytes of path
	return perValue * min(bytes.Count(body, []byte(",")), maxArguments)
}

// isGRPC picks the calls whose body is not waited for: it is binary, and may not begin until the origin has spoken.
func isGRPC(r *exchange.Request) bool {
	contentType, _ := r.Header.Get("Content-Type")
	subtype, ok := bytes.CutPrefix(contentType, []byte("application/grpc"))
	return ok && r.Version == "2" && (len(subtype) == 0 || string(subtype) == "+proto")
}

// grpcBody breaks off unless it begins as gRPC does. Many origins parse JSON whatever the stated type, and
// the label would otherwise be a way past the rules.
type grpcBody struct {
	exchange.Body
	begun bool
}

// Framed returns a body that breaks off unless it begins as a stream of gRPC does.
func Framed(body exchange.Body) exchange.Body { return &grpcBody{Body: body} }

func (b *grpcBody) Next() ([]byte, error) {
	piece, err := b.Body.Next()
	if !b.begun && len(piece) > 0 {
		if isCompressed := piece[0]; isCompressed > 1 {
			return nil, &http1.Violation{Status: http.StatusBadRequest, Reason: "the request's body is not gRPC"}
		}
		b.begun = true
	}
	return piece, err
}
