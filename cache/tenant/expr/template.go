package expr

import (
	"fmt"
	"strconv"
	"strings"
)

// Part is a piece of a template: Text as it stands, or else a variable.
type Part struct {
	Text  string
	Field Field
	Name  string
	// Index counts from 1, and is 0 unless the variable is a segment or a numbered capture.
	Index int
}

// UnknownError says that a template has braces around a word that is no variable.
type UnknownError struct{ Written, Word string }

func (e *UnknownError) Error() string { return fmt.Sprintf("there is no variable %.80q", e.Written) }

// ParseTemplate finds the variables in a text: {host}, {header.Accept}, {segment.2}, {1}. Braces around
// anything of another shape are text, so JSON needs no escapes. {{host}} is the text {host}.
func ParseTemplate(text string) ([]Part, error) {
	var parts []Part
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, Part{Text: literal.String()})
			literal.Reset()
		}
	}
	for text != "" {
		if n := variableLength(text); n > 0 {
			part, err := parseVariable(text[:n])
			if err != nil {
				return nil, err
			}
			flush()
			parts, text = append(parts, part), text[n:]
		} else if n := variableLength(text[1:]); text[0] == '{' && n > 0 && strings.HasPrefix(text[1+n:], "}") {
			literal.WriteString(text[1 : 1+n])
			text = text[n+2:]
		} else {
			literal.WriteByte(text[0])
			text = text[1:]
		}
	}
	flush()
	return parts, nil
}

// variableLength measures what has the shape of a variable at the start of text, or returns 0.
func variableLength(text string) int {
	if !strings.HasPrefix(text, "{") {
		return 0
	}
	end := strings.IndexAny(text[1:], "{}\"' \t\r\n;,") + 1
	if end < 2 || text[end] != '}' {
		return 0
	}
	word, _ := cutWord(text[1:end])
	if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return 0
	}
	return end + 1
}

// cutWord also cuts at a colon, so that {header:Accept} is refused instead of being taken for text.
func cutWord(inner string) (word, rest string) {
	if i := strings.IndexAny(inner, ".:"); i >= 0 {
		return inner[:i], inner[i:]
	}
	return inner, ""
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func parseVariable(written string) (Part, error) {
	word, rest := cutWord(written[1 : len(written)-1])
	if rest == "" && isNumber(word) {
		word, rest = Fields[Capture], "."+word
	}
	field, known := Fields.Find(word)
	name, dotted := strings.CutPrefix(rest, ".")
	switch {
	case !known || field == Body:
		return Part{}, &UnknownError{written, word}
	case !field.Named() && field != Country && rest != "":
		return Part{}, fmt.Errorf("%.80q takes no name; write {%s}", written, word)
	case (field.Named() || rest != "") && (!dotted || name == ""):
		return Part{}, fmt.Errorf("%.80q does not say which; write {%s.NAME}, with a dot", written, word)
	}
	if field != Segment && (field != Capture || !isNumber(name)) {
		return Part{Field: field, Name: name}, nil
	}
	index, err := strconv.Atoi(name)
	if err != nil || index < 1 {
		return Part{}, fmt.Errorf("%.80q needs a number from 1, as in {%s.1}", written, word)
	}
	return Part{Field: field, Index: index}, nil
}
