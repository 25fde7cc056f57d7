package screen

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func terminal(columns *int, rows int) (*Screen, *strings.Builder) {
	out := new(strings.Builder)
	return NewTerminal(out, func() (int, int) { return *columns, rows }), out
}

func TestUsersTextStaysText(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	s, out := terminal(new(80), 24)
	s.Linef("%s %5s %v", s.Paint(Bad, "a\x1b[2J"), "é\n", errors.New("\u202e\xff\u009b"))
	expect(t, out.String(), "\x1b[31ma\\x1b[2J\x1b[0m    é\\n \\u202e\\xff\\u009b\n")
}

func TestJSONIsTheSameValueWithNothingToActOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		var back string
		text := rapid.String().Draw(t, "text")
		if New(&out).JSONLine(text) != nil || json.Unmarshal([]byte(out.String()), &back) != nil || back != text ||
			strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Fatalf("wrote %q", out.String())
		}
	})
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	var pipe strings.Builder
	s := New(&pipe)
	s.Draw("drawn")
	s.Print(s.Paint(Good, "kept"))
	expect(t, pipe.String(), "kept\n")

	t.Setenv("NO_COLOR", "1")
	s, _ = terminal(new(80), 24)
	expect(t, string(s.Paint(Good, "plain")), "plain")
}

func TestDrawingReplacesItselfAndFitsTheWindow(t *testing.T) {
	columns := 10
	s, out := terminal(&columns, 3)
	s.Draw("0123456789abc", "日本語日本語", "no room")
	expect(t, out.String(), "01234567…\n日本語日…\n")

	out.Reset()
	columns = 5 // both lines have wrapped
	s.Print("done")
	s.Print("and more")
	expect(t, out.String(), "\r\x1b[4A\x1b[Jdone\nand more\n")
}

func TestTablesMeasureWhatIsSeen(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	s, out := terminal(new(80), 24)
	var table Table
	table.Row(s.Paint(Good, "ok"), 1, "")
	table.Row("日本", "a sentence that widens nothing")
	table.Row("a\tb", 22, "x")
	s.Print(table.Lines()...)
	expect(t, out.String(), "\x1b[32mok\x1b[0m    1\n日本  a sentence that widens nothing\na\\tb  22  x\n")
}
