package store

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	childRole = "LINTEL_STORE_TEST_ROLE"
	childDir  = "LINTEL_STORE_TEST_DIR"
)

func TestMain(m *testing.M) {
	switch dir := os.Getenv(childDir); os.Getenv(childRole) {
	case "reader":
		r := mustRead(child{}, dir)
		for hosts := bufio.NewScanner(os.Stdin); hosts.Scan(); {
			fmt.Println(served(r, hosts.Text()))
		}
	case "writer":
		s := mustOpenWith(child{}, dir, 32<<10, 8<<10)
		for round, _, _ := s.Live("a"); ; round++ {
			churn(child{}, s, round+1)
			if round%3 == 0 {
				compactAll(child{}, s)
			}
			fmt.Println(round + 1) // ends the process once the parent is gone
		}
	default:
		m.Run()
	}
}

// child stands in for a test in a process that a test has started.
type child struct{}

func (child) Helper()                           {}
func (child) Cleanup(func())                    {}
func (child) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func childCommand(t *testing.T, role, dir string) (*exec.Cmd, *bufio.Scanner) {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), childRole+"="+role, childDir+"="+dir)
	command.Stderr = os.Stderr
	out, err := command.StdoutPipe()
	check(t, err)
	t.Cleanup(func() { _ = command.Wait() })
	return command, bufio.NewScanner(out)
}

// churn commits one round. Two tenants trade two hosts, x.flip.test is in turn an exact host and
// under a wildcard, and new tenants make the index grow.
func churn(t tester, s *Store, round uint64) {
	a, b := []string{"a.test", "left.test", "x.flip.test"}, []string{"right.test"}
	if round%2 == 1 {
		a, b = []string{"a.test", "right.test", "*.flip.test"}, []string{"left.test"}
	}
	populate(t, s, int(round)*10, int(round+1)*10)
	check(t, s.Commit([]Swap{stage(t, s, "a", round, a...), stage(t, s, "b", round, b...)}, fmt.Append(nil, round)))
}

// watchChurn fails the test if a host ever misses, goes back, or gets a revision that does not list it.
func watchChurn(t *testing.T, r *Reader) {
	owners := map[string][2]string{"a.test": {"a", "a"}, "x.flip.test": {"a", "a"}, "left.test": {"a", "b"}, "right.test": {"b", "a"}}
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		latest := map[string]int{}
		for t.Context().Err() == nil {
			for host, owner := range owners {
				for range 200 {
					if _, ok := r.Lookup([]byte(host)); !ok {
						t.Errorf("%s missed", host)
						return
					}
				}
				ref, _ := r.Lookup([]byte(host))
				got := served(r, host)
				if now, _ := r.Lookup([]byte(host)); now != ref && strings.HasSuffix(got, ErrDamaged.Error()) {
					continue // this goroutine slept through three changes and a compaction
				}
				name, number, _ := strings.Cut(got, "@")
				round, err := strconv.Atoi(number)
				if err != nil || round < latest[host] || name != owner[round%2] {
					t.Errorf("%s serves %q after round %d", host, got, latest[host])
					return
				}
				latest[host] = round
			}
		}
	}()
}

func TestReaderDuringSwapsGrowthAndRebuilds(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	churn(t, s, 0)
	watchChurn(t, r)
	for round := uint64(1); round <= 100; round++ {
		churn(t, s, round)
		wantServed(t, r, "a.test", fmt.Sprint("a@", round))
		if round%4 == 0 {
			compactAll(t, s)
		}
		if round%25 == 0 {
			crash(t, s)
			flipBit(t, indexPath(dir), 0)
			s = mustOpen(t, dir)
		}
	}
}

func TestWriterKilledInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	churn(t, s, 0)
	check(t, s.Close())
	watchChurn(t, r)
	for kill := range 12 {
		writer, rounds := childCommand(t, "writer", dir)
		check(t, writer.Start())
		var acknowledged uint64
		for seen := 0; rounds.Scan(); seen++ {
			if acknowledged, _ = strconv.ParseUint(rounds.Text(), 10, 64); seen == kill {
				check(t, writer.Process.Kill())
			}
		}
		if err := writer.Wait(); writer.ProcessState.Exited() {
			t.Fatalf("the writer ended by itself: %v", err)
		}
		s = mustOpen(t, dir)
		a, _, _ := s.Live("a")
		b, _, _ := s.Live("b")
		if mark := string(s.Mark()); a != b || a < acknowledged || !slices.Contains([]string{fmt.Sprint(a), "populated"}, mark) {
			t.Fatalf("a@%d, b@%d and mark %q after round %d", a, b, mark, acknowledged)
		}
		wantServed(t, r, "a.test", fmt.Sprint("a@", a))
		crash(t, s)
	}
}

func TestReaderInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	reader, answers := childCommand(t, "reader", dir)
	questions, err := reader.StdinPipe()
	check(t, err)
	check(t, reader.Start())
	want := func(host, want string) {
		t.Helper()
		fmt.Fprintln(questions, host)
		if !answers.Scan() || answers.Text() != want {
			t.Fatalf("%s serves %q, want %q", host, answers.Text(), want)
		}
	}
	want("a.test", "miss")
	put(t, s, "a", 1, "a.test")
	want("a.test", "a@1")
	populate(t, s, 0, 2000)
	want(hostOf(1999), "tenant-1999@1")
	crash(t, s)
	want("a.test", "a@1")
	check(t, os.Truncate(indexPath(dir), 0))
	s = mustOpen(t, dir)
	put(t, s, "a", 2, "a.test")
	want("a.test", "a@2")
	check(t, s.Commit([]Swap{{Name: "a"}}, nil))
	want("a.test", "miss")
}
