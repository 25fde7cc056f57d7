//go:build bench && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// orderVariable makes this test binary a load generator, so that it can have a priority of its own.
const orderVariable = "LINTEL_BENCH_ORDER"

const (
	floodConnections = 1500
	floodTick        = 100 * time.Millisecond
	// floodLead lets the connections open before the flood leaves its generator no time for that.
	floodLead  = 300 * time.Millisecond
	floodBatch = 512 // requests in one write
	// floodBuffer keeps requests from counting as offered while megabytes of them wait at the sender.
	floodBuffer     = 16 << 10
	slowConnections = 10_000
	slowTick        = 2 * time.Second
	// silentRate is the requests a second to the origin that never answers.
	silentRate = 600
)

// The kinds of load.
const (
	flooding = "flood"
	dawdling = "slow"
	waiting  = "silent"
)

// order is a load on the culprit, at servers that the test has started. It ends by itself.
type order struct {
	Kind      string
	Addresses []string
	Lasting   time.Duration
	PerSecond float64 // of a flood
}

// account is what a load came to.
type account struct {
	Opened, MostOpen       int64 // connections
	Sent, Answered, Served int64 // requests; those served got a 200
}

// besiege returns when the load is over.
func besiege(t *testing.T, o order) (a account) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(o)
	cmd := exec.CommandContext(t.Context(), "nice", "-n", "19", self)
	cmd.Env, cmd.Stderr = append(os.Environ(), orderVariable+"="+string(text)), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &a)
	}
	if err != nil {
		t.Fatalf("the load generator: %v", err)
	}
	return a
}

// siege is the load generator.
type siege struct {
	order
	end   time.Time
	batch []byte

	sent, answered, served atomic.Int64

	mu                     sync.Mutex
	opened, open, mostOpen int64
}

// obey returns the process's exit status.
func obey(text string) int {
	var s siege
	if err := json.Unmarshal([]byte(text), &s.order); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	s.end = time.Now().Add(s.Lasting)
	switch s.Kind {
	case flooding:
		s.batch = []byte(strings.Repeat(bareRequest(culprit), floodBatch))
		s.keepOpen(floodConnections, floodTick, s.flood)
	case dawdling:
		s.keepOpen(slowConnections, slowTick, s.dawdle)
	case waiting:
		for turn, began := 0, time.Now(); time.Now().Before(s.end); turn++ {
			time.Sleep(time.Until(began.Add(time.Duration(turn) * time.Second / silentRate)))
			go s.connect(turn, s.wait)
		}
	}
	time.Sleep(time.Until(s.end))
	s.mu.Lock()
	defer s.mu.Unlock()
	if json.NewEncoder(os.Stdout).Encode(account{s.opened, s.mostOpen, s.sent.Load(), s.answered.Load(), s.served.Load()}) != nil {
		return 1
	}
	return 0
}

// keepOpen opens each connection within a tick, and again within a tick of its being closed.
func (s *siege) keepOpen(connections int, tick time.Duration, use speaker) {
	for i := range connections {
		go func() {
			for {
				time.Sleep(rand.N(tick))
				s.connect(i, use)
			}
		}()
	}
}

// speaker writes to a connection until it has ended.
type speaker func(i int, conn *net.TCPConn, ended <-chan struct{})

func (s *siege) connect(i int, speak speaker) {
	conn, err := net.DialTimeout("tcp", s.Addresses[i%len(s.Addresses)], s.Lasting)
	if err != nil {
		return
	}
	defer conn.Close()
	s.count(1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer s.count(-1)
		s.listen(conn)
	}()
	speak(i, conn.(*net.TCPConn), ended)
}

func (s *siege) count(change int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened, s.open = s.opened+max(change, 0), s.open+change
	s.mostOpen = max(s.mostOpen, s.open)
}

// listen counts replies by their status lines, which costs far less than parsing them.
func (s *siege) listen(conn net.Conn) {
	const version, success = "HTTP/1.1 ", "HTTP/1.1 200"
	buffer, kept := make([]byte, 8<<10), 0
	for {
		n, err := conn.Read(buffer[kept:])
		if err != nil {
			return
		}
		text := buffer[:kept+n]
		s.served.Add(int64(bytes.Count(text, []byte(success))))
		s.answered.Add(int64(bytes.Count(text, []byte(version)) - bytes.Count(text[:kept], []byte(version))))
		kept = copy(buffer, text[max(len(text)-len(success)+1, 0):])
	}
}

// flood pipelines its share of the rate without waiting for replies. If it has been kept from running it
// catches up in one write, which costs it no more than a small one.
func (s *siege) flood(_ int, conn *net.TCPConn, ended <-chan struct{}) {
	_ = conn.SetWriteBuffer(floodBuffer)
	size, perSecond := len(bareRequest(culprit)), s.PerSecond/floodConnections
	since, written := time.Now(), 0
	time.Sleep(time.Until(s.end.Add(floodLead - s.Lasting)))
	for {
		due := min(int(time.Since(since).Seconds()*perSecond)-written, floodBatch)
		n, err := conn.Write(s.batch[:due*size])
		written += n / size
		if s.sent.Add(int64(n / size)); err != nil {
			return
		}
		select {
		case <-ended:
			return
		case <-time.After(floodTick):
		}
	}
}

// dawdle sends a byte for each tick: on half of the connections of a head, and on the others of a body.
func (s *siege) dawdle(i int, conn *net.TCPConn, ended <-chan struct{}) {
	text := "POST /upload HTTP/1.1\r\nHost: " + tenantHost(culprit) + "\r\nContent-Length: 1000\r\n"
	text += [2]string{"\r\n", "X-Slow: "}[i%2]
	for s.sent.Add(1); ; text = "x" {
		if _, err := io.WriteString(conn, text); err != nil {
			return
		}
		select {
		case <-ended:
			return
		case <-time.After(slowTick):
		}
	}
}

// wait makes one request, and gives up as the crowd would.
func (s *siege) wait(_ int, conn *net.TCPConn, ended <-chan struct{}) {
	_ = conn.SetDeadline(time.Now().Add(crowdPatience))
	if _, err := io.WriteString(conn, bareRequest(culprit)); err == nil {
		s.sent.Add(1)
		<-ended
	}
}
