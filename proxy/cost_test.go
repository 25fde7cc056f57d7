//go:build !race

package proxy

import (
	"bytes"
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"
)

// repeater returns a function that makes one keep-alive request through the proxy. Neither it nor its
// origin allocates.
func repeater(t testing.TB, question string, replySize int) func() {
	answer := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s$",
		replySize, strings.Repeat("a", replySize-1))
	_, client, origin := scripted(t, question)
	check(t, client.SetDeadline(time.Time{}))
	check(t, origin.SetDeadline(time.Time{}))
	go func() {
		in := make([]byte, 4<<10)
		for _, err := origin.Read(in); err == nil; _, err = origin.Read(in) {
			_, _ = origin.Write(answer)
		}
	}()
	out, in := []byte(question), make([]byte, 256<<10)
	receive := func() {
		for n := 0; !bytes.HasSuffix(in[:n], []byte("$")); {
			n = must(client.Read(in))
		}
	}
	receive()
	return func() {
		must(client.Write(out))
		receive()
	}
}

func browser(method string, fields ...string) string {
	return request(method, "/products/42?ref=home", append(fields,
		"Connection: keep-alive", "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "Accept-Language: en-GB,en;q=0.5",
		"Accept-Encoding: gzip, deflate, br, zstd", "Cookie: session=0123456789abcdef0123456789abcdef",
		"Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Site: none")...)
}

func TestKeepAliveRequestAllocatesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		request   string
		replySize int
	}{
		"GET":          {browser("GET"), 1 << 10},
		"larger reply": {browser("GET"), 100 << 10},
		"POST":         {browser("POST", "Content-Length: 3") + "a=b", 1 << 10},
		"chunked POST": {browser("POST", "Transfer-Encoding: chunked") + "3\r\na=b\r\n0\r\n\r\n", 1 << 10},
	} {
		equal(t, "allocations for a "+name, testing.AllocsPerRun(500, repeater(t, c.request, c.replySize)), 0)
	}
}

func BenchmarkKeepAlive(b *testing.B) {
	for _, size := range []int{1 << 10, 100 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			once := repeater(b, browser("GET"), size)
			b.ReportAllocs()
			b.SetBytes(int64(size))
			for b.Loop() {
				once()
			}
		})
	}
}

// BenchmarkIdleConnection reports heap and stack, and includes the client's end of each socket.
func BenchmarkIdleConnection(b *testing.B) {
	const connections = 2000
	r := shop(b, namedOrigin(b, "shop"))
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	in, open := make([]byte, 4<<10), make([]net.Conn, connections)
	for b.Loop() {
		before := inUse()
		for i := range open {
			open[i] = must(net.Dial("tcp", r.addresses[0]))
			must(open[i].Write([]byte(browser("GET"))))
			must(open[i].Read(in))
		}
		b.ReportMetric((inUse()-before)/connections, "B/conn")
		for _, conn := range open {
			conn.Close()
		}
		r.settled(0)
	}
}
