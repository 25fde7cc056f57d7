package shelf

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const churnDisk = 64 * blockSize

// TestMain is also a worker, which claims one key and churns others until its input ends.
func TestMain(m *testing.M) {
	dir := os.Getenv("SHELF_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := Open(Config{Dir: dir, RunDir: os.Getenv("SHELF_RUN"), Disk: churnDisk})
	if err != nil {
		panic(err)
	}
	s.Claim(key(0, 0))
	go func() {
		for i := 0; ; i++ {
			k := key(rand.Uint64N(2), rand.IntN(50))
			_ = s.Put(k, filled(k.Sum[0], 1+rand.IntN(3*blockSize))) // it may be refused
			if i%8 == 0 {
				s.Delete(k)
			}
			if i == 100 {
				fmt.Println("busy")
			}
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startWorker(t *testing.T, config Config) (worker *os.Process, kill func()) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), "SHELF_DIR="+config.Dir, "SHELF_RUN="+config.RunDir), os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return cmd.Process, kill
}

func TestWorkersMayBeKilledAnywhere(t *testing.T) {
	t.Parallel()
	config := configIn(t, churnDisk, mib)
	s := open(t, config)
	for range 5 {
		_, killOne := startWorker(t, config)
		_, killOther := startWorker(t, config)
		for i := range 500 {
			k := key(uint64(i%2), i/2%50)
			if got := get(s, k); !bytes.Equal(got, filled(k.Sum[0], len(got))) {
				t.Fatalf("read %.10q", got)
			}
		}
		killOne()
		killOther()
		if found, counted := filesIn(config.Dir), s.table().held(); found.bytes > churnDisk {
			t.Fatalf("the folder holds %+v, counted as %+v", found, counted)
		}
	}
	tidyAfter(s, 2*surveyInterval)
	expectTrueCount(t, s)
}

func TestAClaimLastsWhileItsWinnerRuns(t *testing.T) {
	t.Parallel()
	config := configIn(t, churnDisk, 0)
	s := open(t, config)
	winner, won := open(t, config).Claim(key(1, 1))
	defer winner.Release()
	loser, alsoWon := s.Claim(key(1, 1))
	if !won || alsoWon {
		t.Fatalf("won: %v and %v", won, alsoWon)
	}
	loser.Release()
	loser.Wait(nil, claimTerm+claimRenewal)
	gone := make(chan struct{})
	close(gone)
	loser.Wait(gone, time.Hour)
	if _, won := s.Claim(key(1, 1)); won {
		t.Error("a living winner's claim lapsed")
	}
}

func TestAStoppedWorkerHoldsUpNobody(t *testing.T) {
	t.Parallel()
	config := configIn(t, churnDisk, 0)
	worker, _ := startWorker(t, config)
	must(t, worker.Signal(syscall.SIGSTOP))
	s := open(t, config)
	claim, won := s.Claim(key(0, 0))
	if won {
		t.Fatal("two processes won")
	}
	claim.Wait(nil, patience)
	if claim, won = s.Claim(key(0, 0)); !won {
		t.Fatal("the claim did not lapse")
	}
	claim.Release()
	for i := range 100 { // more than fit, and the worker may have been stopped while it evicted
		for start := time.Now(); s.Put(key(3, i), []byte("record")) != nil; time.Sleep(time.Millisecond) {
			if time.Since(start) > patience {
				t.Fatal("no room was made")
			}
		}
	}
}

func TestConcurrentMissesAreFilledOnce(t *testing.T) {
	const keys = 20
	config := configIn(t, mib, mib)
	var fills atomic.Int64
	var clients sync.WaitGroup
	for range 3 {
		s := open(t, config)
		for range 8 {
			clients.Go(func() {
				for i := range keys {
					for k := key(1, i); get(s, k) == nil; {
						claim, won := s.Claim(k)
						if !won {
							claim.Wait(nil, patience)
						} else if !s.Has(k) {
							fills.Add(1)
							_ = s.Put(k, []byte("record")) // or there is another fill
						}
						claim.Release()
					}
				}
			})
		}
	}
	clients.Wait()
	if fills.Load() != keys {
		t.Errorf("%d fills of %d keys", fills.Load(), keys)
	}
}
