//go:build bench && linux

package bench

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const connections = 64

// browserHeaders are about 600 bytes, as a browser sends for a page.
func browserHeaders() []string {
	return []string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
		"Accept-Language: en-GB,en;q=0.9", "Accept-Encoding: gzip, deflate, br, zstd",
		"Referer: https://localhost/products/shoes", "Upgrade-Insecure-Requests: 1",
		"Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Site: same-origin",
		"Cookie: session=8f14e45fceea167a5a36dedd4bea2543; theme=dark; basket=c9f0f895fb98ab9159f51fd0297e236d",
	}
}

func run(t *testing.T, tool string, args ...string) string {
	for _, header := range browserHeaders() {
		args = append(args, "-H", header)
	}
	output, err := exec.Command(tool, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, output)
	}
	return string(output)
}

func url(scheme, address string) string { return scheme + "://" + host + ":" + port(address) + "/" }

// wrk returns how many requests it made. Any that fails ends the test.
func wrk(t *testing.T, url string, lasting time.Duration) float64 {
	output := run(t, "wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprintf("-d%.0fs", lasting.Seconds()), url)
	match := regexp.MustCompile(`(\d+) requests in`).FindStringSubmatch(output)
	if match == nil || strings.Contains(output, "Non-2xx") || strings.Contains(output, "Socket errors") {
		t.Fatalf("wrk:\n%s", output)
	}
	requests, _ := strconv.ParseFloat(match[1], 64)
	return requests
}

func h2load(t *testing.T, scheme, address string, lasting time.Duration, args ...string) float64 {
	output := run(t, "h2load", append(args, fmt.Sprint("-c", connections), fmt.Sprint("-D", lasting.Seconds()), "--connect-to", address, url(scheme, address))...)
	match := regexp.MustCompile(`(\d+) succeeded, 0 failed, 0 errored`).FindStringSubmatch(output)
	if match == nil || match[1] == "0" || scheme == "https" && !strings.Contains(output, "protocol: h2") {
		t.Fatalf("h2load:\n%s", output)
	}
	requests, _ := strconv.ParseFloat(match[1], 64)
	return requests
}

// p99 returns that percentile of the latency at a steady rate, in milliseconds.
func p99(t *testing.T, address string, perSecond float64, lasting time.Duration) float64 {
	log := filepath.Join(harness.Dir(t), "requests")
	h2load(t, "http", address, lasting, "--h1", fmt.Sprintf("--rps=%.1f", perSecond/connections), "--log-file", log)
	text, _ := os.ReadFile(log)
	var latencies []float64
	for line := range strings.Lines(string(text)) {
		micros, _ := strconv.ParseFloat(strings.Fields(line)[2], 64)
		latencies = append(latencies, micros/1000)
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

// ask makes one request on conn, and reads the whole of its reply.
func ask(conn net.Conn, request string, body io.Reader, wantSize int64) error {
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	if body != nil {
		if _, err := io.Copy(conn, body); err != nil {
			return err
		}
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Without ReadFrom, Discard would take 8 KiB at a time.
	size, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, min(wantSize+1, 256<<10)))
	if err == nil && (response.StatusCode != http.StatusOK || size != wantSize) {
		err = fmt.Errorf("got %s with %d bytes", response.Status, size)
	}
	return err
}

func head(line string, more ...string) string {
	return strings.Join(slices.Concat([]string{line + " HTTP/1.1", "Host: " + host}, browserHeaders(), more, []string{"\r\n"}), "\r\n")
}

// repeat has clients do something on a new connection each time, and returns how often they did.
func repeat(t *testing.T, clients int, address string, lasting time.Duration, do func(net.Conn) error) float64 {
	var done atomic.Int64
	var all sync.WaitGroup
	end := time.Now().Add(lasting)
	for range clients {
		all.Go(func() {
			for ; time.Now().Before(end); done.Add(1) {
				conn, err := net.Dial("tcp", address)
				if err == nil {
					_ = conn.SetDeadline(time.Now().Add(harness.Patience))
					err = do(conn)
					conn.Close()
				}
				if err != nil {
					t.Errorf("%s: %v", address, err)
					return
				}
			}
		})
	}
	all.Wait()
	return float64(done.Load())
}

// secure makes a full TLS 1.3 handshake, with a key exchange that every contender has.
func secure(conn net.Conn) net.Conn {
	return tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}})
}

// wrkServed returns how many requests for a host got a 2xx.
func wrkServed(address, host string, lasting time.Duration) (int64, error) {
	output, err := exec.Command("wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprintf("-d%.0fs", lasting.Seconds()), "-H", "Host: "+host, "http://"+address+"/").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("wrk: %w\n%s", err, output)
	}
	find := func(pattern string) (count int64) {
		if match := regexp.MustCompile(pattern).FindSubmatch(output); match != nil {
			count, _ = strconv.ParseInt(string(match[1]), 10, 64)
		}
		return count
	}
	return find(`(\d+) requests in`) - find(`3xx responses: (\d+)`), nil
}
