package accesslog

import (
	"bufio"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"lintel/proxy/telemetry"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, w io.Writer, lines string) {
	t.Helper()
	if _, err := io.WriteString(w, lines); err != nil {
		t.Error(err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s has %q (%v), want %q", filepath.Base(path), got, err, want)
	}
}

func collect(t *testing.T, path, socket string) *Collector {
	t.Helper()
	c, err := Collect(path, socket, slog.New(slog.DiscardHandler))
	check(t, err)
	return c
}

func TestAFileIsFollowedThroughRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w := Writer(path, "")
	write(t, w, "first\n")
	check(t, os.Rename(path, path+".1"))
	write(t, w, "renamed\n")
	expectFile(t, path+".1", "first\n")
	expectFile(t, path, "renamed\n")
	check(t, os.Truncate(path, 0))
	write(t, w, "truncated\n")
	expectFile(t, path, "truncated\n")
	check(t, os.Remove(path))
	write(t, w, "removed\n")
	expectFile(t, path, "removed\n")
}

func TestLongLinesStayWholeInAPipe(t *testing.T) {
	dir := t.TempDir()
	path, socket := filepath.Join(dir, "pipe"), filepath.Join(dir, "socket")
	check(t, unix.Mkfifo(path, 0o600))
	check(t, Check(path))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	defer pipe.Close()
	defer collect(t, path, socket).Close()

	const letters, each, size = "abcd", 50, telemetry.MaxLineSize - 1
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, letter := range letters {
		workers.Go(func() {
			w := Writer(path, socket).(*sender)
			write(t, w, strings.Repeat(strings.Repeat(string(letter), size)+"\n", each))
			_ = w.conn.Close()
		})
	}
	lines := bufio.NewReader(pipe)
	for i := range len(letters) * each {
		line, err := lines.ReadString('\n')
		check(t, err)
		if line != strings.Repeat(line[:1], size)+"\n" {
			t.Errorf("line %d is not one worker's whole line", i)
		}
	}
}
