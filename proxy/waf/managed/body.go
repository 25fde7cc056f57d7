package managed

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// start is as much of a body as is inspected.
type start struct {
	bytes []byte
	cut   bool // more follows
}

// readStart waits for the end, or for more than limit. If the body does not come, it fails the exchange.
func readStart(x *exchange.Exchange, limit int) (start, error) {
	ahead := x.ReadAhead(limit + 1)
	ahead.Await(x)
	read, err := ahead.Start()
	if err != nil {
		x.Fail(http1.RequestFailure(err))
		return start{}, err
	}
	return start{read[:min(len(read), limit)], len(read) > limit}, nil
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

// isBinaryGRPC picks the calls whose body is not waited for: it is binary, and may not begin until the origin has spoken.
func isBinaryGRPC(r *exchange.Request) bool {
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
