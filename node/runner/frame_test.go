package runner

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"lintel/proxy/action/script"
)

func FuzzReadReply(f *testing.F) {
	result := script.Result{Event: []byte("{}"), Logs: []string{"a", "é"}, CPU: time.Millisecond}
	for _, failure := range append(failures[:], nil, &script.Exception{Message: "no", Line: 3}) {
		f.Add(reply{result, failure}.frame())
	}
	f.Add(appendNumbers(nil, version, 0, 0, returned, script.MaxEvent+1))
	f.Fuzz(func(t *testing.T, frame []byte) {
		p, err := readReply(bytes.NewReader(frame))
		if err != nil {
			return
		}
		texts := p.Logs
		if thrown, ok := errors.AsType[*script.Exception](p.failure); ok {
			texts = append(slices.Clone(texts), thrown.Message)
		}
		if len(p.Event) > script.MaxEvent || len(p.Logs) > script.MaxLogs || p.CPU < 0 || errors.Is(p.failure, script.ErrUnavailable) ||
			slices.ContainsFunc(texts, func(s string) bool { return len(s) > script.MaxText || !utf8.ValidString(s) }) {
			t.Fatalf("accepted %+v", p)
		}
		if again, err := readReply(bytes.NewReader(p.frame())); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
	})
}

func TestAWorkerRefusesWhatNoRunnerMaySend(t *testing.T) {
	good := reply{Result: script.Result{Event: []byte("1")}}.frame()
	for name, frame := range map[string][]byte{
		"another version":      appendNumbers(nil, version+1),
		"too many lines":       appendNumbers(nil, version, 0, script.MaxLogs+1),
		"a long line":          appendNumbers(nil, version, 0, 1, script.MaxText+1),
		"a long event":         appendNumbers(nil, version, 0, 0, returned, script.MaxEvent+1),
		"an unknown outcome":   appendNumbers(nil, version, 0, 0, firstFailure+len(failures)),
		"two answers":          slices.Concat(good, good),
		"no end to its asking": reply{failure: errUnknown}.frame(),
	} {
		ours, fd, err := socketPair()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			theirs := os.NewFile(uintptr(fd), name)
			defer theirs.Close()
			for _, err := readCall(theirs); err == nil; _, err = readCall(theirs) {
				_, _ = theirs.Write(frame)
			}
		}()
		l := link{conn: ours, from: bufio.NewReader(ours)}
		if _, err := l.call(echo(), []byte("1")); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
		_ = ours.Close()
	}
}
