package screen

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Text is one line, or part of one, that is safe to show. Only this package's colours are left in it.
type Text string

// Safe escapes what a terminal would act on or hide, as Go would in a string: \x1b, \n, \u202e.
func Safe(text string) string {
	var safe strings.Builder
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			fmt.Fprintf(&safe, `\x%02x`, text[i])
		case strconv.IsPrint(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Sprintf is fmt.Sprintf, but for making Safe each argument that is not a Text.
func Sprintf(format string, args ...any) Text {
	guarded := make([]any, len(args))
	for i, arg := range args {
		guarded[i] = guard{arg}
	}
	return Text(fmt.Sprintf(format, guarded...))
}

type guard struct{ value any }

func (g guard) Format(out fmt.State, verb rune) {
	text := fmt.Sprintf(fmt.FormatString(out, verb), g.value)
	if _, trusted := g.value.(Text); !trusted {
		text = Safe(text)
	}
	_, _ = io.WriteString(out, text) // it is fmt's own buffer
}

// Tone is a way to stress text. No meaning may rest on it alone.
type Tone string

// The tones.
const (
	Strong Tone = "1"
	Faint  Tone = "2"
	Bad    Tone = "31"
	Good   Tone = "32"
	Wary   Tone = "33"
)

const plain = "\x1b[0m"

// Paint gives a value a tone, if the screen has colour.
func (s *Screen) Paint(tone Tone, value any) Text {
	text := Sprintf("%v", value)
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + Text(tone) + "m" + text + plain
}

// cells yields the offset of each visible character, and the columns that it takes.
func (t Text) cells(yield func(offset, columns int) bool) {
	inColour := false
	for offset, r := range t {
		if inColour || r == '\x1b' {
			inColour = r != 'm'
			continue
		}
		columns := 1
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns = 2
		}
		if !yield(offset, columns) {
			return
		}
	}
}

func (t Text) width() (total int) {
	for _, columns := range t.cells {
		total += columns
	}
	return total
}

func (t Text) clip(room int) Text {
	if t.width() <= room {
		return t
	}
	for offset, columns := range t.cells {
		if room -= columns; room < 1 {
			t = t[:offset] + "…"
			break
		}
	}
	if strings.Contains(string(t), "\x1b") {
		t += plain
	}
	return t
}
