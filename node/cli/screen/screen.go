// Package screen is how commands write for people: to a terminal, with colour and lines that are
// drawn again, or to a pipe, with neither. NO_COLOR and TERM=dumb are honoured.
//
// Whatever is not a Text is taken to be a user's, and has its control characters escaped. A Screen is
// for one goroutine at a time. Its writes return no errors: Err has the first.
package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/sys/unix"
)

// Screen writes to a terminal or a pipe.
type Screen struct {
	out io.Writer
	// size is nil for a pipe.
	size   func() (columns, rows int)
	colour bool
	// drawn holds the widths of the lines that the next Draw replaces.
	drawn []int
	err   error
}

// New returns a screen that suits out.
func New(out io.Writer) *Screen {
	file, isFile := out.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return &Screen{out: out}
	}
	measure := func() (*unix.Winsize, error) { return unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ) }
	if _, err := measure(); err != nil {
		return &Screen{out: out}
	}
	return NewTerminal(out, func() (int, int) {
		if size, err := measure(); err == nil && size.Col > 0 && size.Row > 0 {
			return int(size.Col), int(size.Row)
		}
		return 80, 24
	})
}

// NewTerminal returns a screen for what is known to be a terminal, of a size that may change.
func NewTerminal(out io.Writer, size func() (columns, rows int)) *Screen {
	return &Screen{out: out, size: size, colour: os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether Draw draws.
func (s *Screen) IsTerminal() bool { return s.size != nil }

// Err returns the first error in writing.
func (s *Screen) Err() error { return s.err }

func (s *Screen) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.out, text)
	}
}

// Print writes lines for good, in the place of any that were drawn.
func (s *Screen) Print(lines ...Text) {
	var text strings.Builder
	text.WriteString(s.erasure())
	for _, line := range lines {
		text.WriteString(string(line) + "\n")
	}
	s.write(text.String())
}

// Linef prints one line, made by Sprintf.
func (s *Screen) Linef(format string, args ...any) { s.Print(Sprintf(format, args...)) }

// Draw shows lines on a terminal until the next Draw or Print, cut to fit. In a pipe it does nothing.
func (s *Screen) Draw(lines ...Text) {
	if !s.IsTerminal() {
		return
	}
	// The cursor cannot go back to a line that has scrolled away.
	columns, rows := s.size()
	var (
		fitting []Text
		widths  []int
	)
	for _, line := range lines[:min(len(lines), max(rows-1, 1))] {
		line = line.clip(columns - 1)
		fitting, widths = append(fitting, line), append(widths, line.width())
	}
	s.Print(fitting...)
	s.drawn = widths
}

// erasure allows for lines that have wrapped since, in a window that was made narrower.
func (s *Screen) erasure() string {
	if len(s.drawn) == 0 {
		return ""
	}
	columns, _ := s.size()
	rows := 0
	for _, width := range s.drawn {
		rows += 1 + max(width-1, 0)/columns
	}
	s.drawn = nil
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", rows)
}

// JSON prints a value, indented, and returns Err.
func (s *Screen) JSON(value any) error { return s.encode(value, "  ") }

// JSONLine prints a value on one line, and returns Err.
func (s *Screen) JSONLine(value any) error { return s.encode(value, "") }

func (s *Screen) encode(value any, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON lets some characters through that a terminal would act on.
	var text strings.Builder
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	s.write(s.erasure() + text.String())
	return s.err
}
