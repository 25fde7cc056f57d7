package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"lintel/e2e/harness"
)

// words is a gRPC service whose messages are strings.
type words struct{ ended chan error }

func (w words) register(server *grpc.Server) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Words",
		Methods:     []grpc.MethodDesc{{MethodName: "Shout", Handler: shout}},
		Streams: []grpc.StreamDesc{
			{StreamName: "Split", Handler: splitWords, ServerStreams: true},
			{StreamName: "Join", Handler: joinWords, ClientStreams: true},
			{StreamName: "Echo", Handler: w.echo, ClientStreams: true, ServerStreams: true},
		},
	}, nil)
}

func shout(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // grpc-go's order
	var in wrapperspb.StringValue
	if err := decode(&in); err != nil || in.Value == "" {
		return nil, status.Error(codes.NotFound, "nothing to say: 100%")
	}
	got, _ := metadata.FromIncomingContext(ctx)
	return wrapperspb.String(strings.ToUpper(in.Value)), errors.Join(
		grpc.SetHeader(ctx, metadata.MD{"colour": got["colour"]}), grpc.SetTrailer(ctx, metadata.MD{"seal-bin": got["seal-bin"]}))
}

func hear(stream interface{ RecvMsg(any) error }) (string, error) {
	var in wrapperspb.StringValue
	err := stream.RecvMsg(&in)
	return in.Value, err
}

func splitWords(_ any, stream grpc.ServerStream) error {
	text, err := hear(stream)
	for word := range strings.FieldsSeq(text) {
		err = errors.Join(err, stream.SendMsg(wrapperspb.String(word)))
	}
	return status.Errorf(codes.OutOfRange, "no more (%v)", err)
}

func joinWords(_ any, stream grpc.ServerStream) error {
	for text := ""; ; {
		word, err := hear(stream)
		if text += word; err != nil {
			return stream.SendMsg(wrapperspb.String(text))
		}
	}
}

func (w words) echo(_ any, stream grpc.ServerStream) error {
	word, err := hear(stream)
	for err == nil {
		if err = stream.SendMsg(wrapperspb.String(word)); err == nil {
			word, err = hear(stream)
		}
	}
	w.ended <- err
	return nil
}

// call is a streaming call that fails its test when it goes wrong.
type call struct {
	grpc.ClientStream
	t *testing.T
}

func (c call) say(word string) {
	c.t.Helper()
	expect(c.t, "sending", c.SendMsg(wrapperspb.String(word)), nil)
}

func (c call) expect(want string) {
	c.t.Helper()
	if got, err := hear(c); got != want || err != nil {
		c.t.Fatalf("got %.50q and %v, want %.50q", got, err, want)
	}
}

func (c call) expectEnd(want string) {
	c.t.Helper()
	_, err := hear(c)
	expectText(c.t, fmt.Sprint(err), want)
}

// otherName lets a connection's certificate be asked for by another name than its calls have.
type otherName struct {
	credentials.TransportCredentials
	name string
}

func (o otherName) ClientHandshake(ctx context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return o.TransportCredentials.ClientHandshake(ctx, o.name, conn)
}

func dialGRPC(t *testing.T, w way) *grpc.ClientConn {
	security := insecure.NewCredentials()
	if w.tls != nil {
		w.tls.ServerName = ""
		security = otherName{credentials.NewTLS(w.tls), w.front}
	}
	conn, err := grpc.NewClient("passthrough:///"+w.address, grpc.WithAuthority(w.host), grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	service, server := words{ended: make(chan error, 1)}, grpc.NewServer()
	service.register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	origins := map[string]string{"grpc": fmt.Sprintf(`{url: "http://%v", protocol: http2}`, listener.Addr())}
	everyWay(t, origins, func(t *testing.T, w way) {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		conn := dialGRPC(t, w)
		open := func(method string, client, server bool) call {
			stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: client, ServerStreams: server}, "/test.Words/"+method)
			if err != nil {
				t.Fatal(err)
			}
			return call{stream, t}
		}

		var out wrapperspb.StringValue
		var header, trailer metadata.MD
		tagged := metadata.AppendToOutgoingContext(ctx, "colour", "red", "colour", "blue", "seal-bin", "\x00\xff")
		expect(t, "unary", conn.Invoke(tagged, "/test.Words/Shout", wrapperspb.String("hi"), &out, grpc.Header(&header), grpc.Trailer(&trailer)), nil)
		expect(t, "its answer", fmt.Sprintf("%s %q %q", out.Value, header["colour"], trailer["seal-bin"]), `HI ["red" "blue"] ["\x00\xff"]`)

		header = nil
		err := conn.Invoke(ctx, "/test.Words/Shout", wrapperspb.String(""), &out, grpc.Header(&header))
		expect(t, "trailers only", fmt.Sprint(err), "rpc error: code = NotFound desc = nothing to say: 100%")
		expect(t, "fields in a header of its own", len(header), 0)

		c := open("Split", false, true)
		c.say("one two")
		c.expect("one")
		c.expect("two")
		c.expectEnd("code = OutOfRange desc = no more (<nil>)")

		c, large := open("Join", true, false), strings.Repeat("x", 1<<20)
		c.say(large)
		c.say("y")
		expect(t, "closing", c.CloseSend(), nil)
		c.expect(large + "y")

		c = open("Echo", true, true)
		for _, word := range []string{"ping", large, "pong"} {
			c.say(word)
			c.expect(word)
		}
		expect(t, "closing", c.CloseSend(), nil)
		c.expectEnd("EOF")
		expect(t, "the origin saw", receive(t, service.ended), io.EOF)

		c = open("Echo", true, true)
		c.say("stop")
		c.expect("stop")
		cancel()
		expect(t, "after a cancellation the origin saw", status.Code(receive(t, service.ended)), codes.Canceled)
	})
}
