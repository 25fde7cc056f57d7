package rundir

import (
	"bufio"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

// maxLastWords bounds what is told of a crash.
const maxLastWords = 200

// RecordCrash has the runtime describe this process's crash in its seat's file, where even one that
// is not its parent can read it. It empties the file, so it follows Claim.
func (d Dir) RecordCrash(seat Seat) error {
	file, err := os.OpenFile(d.crashFile(seat), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// NoteFailure records for a process that it failed by itself, when it cannot say so.
func (d Dir) NoteFailure(seat Seat, cause string) error {
	return os.WriteFile(d.crashFile(seat), []byte(cause+"\n"), 0o600)
}

// LastWords returns the first line about the failure of the last process in a seat, if it failed by itself.
func (d Dir) LastWords(seat Seat) (words string, failed bool) {
	file, err := os.Open(d.crashFile(seat))
	if err != nil {
		return "", false
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, maxLastWords)).ReadString('\n') // it may have no end
	return strings.ToValidUTF8(strings.TrimSpace(line), ""), line != ""
}

// Signalled reports whether the crash of the last process in a seat was a signal that another process sent.
func (d Dir) Signalled(seat Seat) bool {
	file, err := os.Open(d.crashFile(seat))
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, maxLastWords)) // what could be read will do
	// The runtime names the signal, and then its code, which is 0 for kill(2).
	return strings.HasPrefix(string(head), "SIG") && slices.Contains(strings.Fields(string(head)), "sigcode=0")
}

// Vacate removes what the last process in a seat left, so that it is not taken for the next one's.
func (d Dir) Vacate(seat Seat) {
	_ = os.Remove(d.crashFile(seat)) // there may be none
	_ = os.Remove(d.Witness(seat))
}

func (d Dir) crashFile(seat Seat) string { return d.file(seat.String() + ".crash") }
