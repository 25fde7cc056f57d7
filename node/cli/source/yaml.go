package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxFlowWidth is the longest list of plain values that goes on one line.
const maxFlowWidth = 72

// value is a piece of JSON, with its fields in their order.
type value struct {
	// bracket is '{' or '[', or 0 for a scalar.
	bracket json.Delim
	scalar  json.Token
	keys    []string
	items   []value
}

// YAML writes a JSON object as people would, under a name if it is given one. Read gives the same values
// back, and nothing is left in it that a terminal would act on.
func YAML(name string, object []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	root, err := decode(decoder)
	if err != nil || root.bracket != '{' {
		return "", errors.Join(errors.New("the document is no JSON object"), err)
	}
	if name != "" && !slices.Contains(root.keys, "name") {
		root.keys, root.items = slices.Insert(root.keys, 0, "name"), slices.Insert(root.items, 0, value{scalar: name})
	}
	// A word that begins otherwise may be a number, a date or a sign of YAML's own.
	w := yamlWriter{bare: regexp.MustCompile(`^([A-Za-z/]([\w./*+=@-]|:/|:\d)*|\d+(ms|s|m|h|KiB|MiB|GiB))$`)}
	w.block(root, "", "")
	return w.String(), nil
}

func decode(decoder *json.Decoder) (v value, err error) {
	token, err := decoder.Token()
	bracket, nests := token.(json.Delim)
	if err != nil || !nests {
		return value{scalar: token}, err
	}
	for v.bracket = bracket; decoder.More(); {
		if bracket == '{' {
			key, err := decoder.Token()
			if err != nil {
				return v, err
			}
			v.keys = append(v.keys, fmt.Sprint(key))
		}
		item, err := decode(decoder)
		if err != nil {
			return v, err
		}
		v.items = append(v.items, item)
	}
	_, err = decoder.Token()
	return v, err
}

type yamlWriter struct {
	strings.Builder
	bare *regexp.Regexp
}

// block writes an object or a list. Its first line begins with lead, and the others with indent.
func (w *yamlWriter) block(v value, lead, indent string) {
	for i, item := range v.items {
		if i > 0 {
			lead = indent
		}
		if v.bracket == '{' {
			lead += w.word(v.keys[i]) + ":"
		} else {
			lead += "-"
		}
		text, _ := item.scalar.(string)
		switch short, fits := w.flow(item); {
		case v.bracket == '{' && isLiteral(text):
			w.literal(lead, text, indent+"  ")
		case fits:
			w.WriteString(lead + " " + short + "\n")
		case v.bracket == '[' && item.bracket == '{':
			w.block(item, lead+" ", indent+"  ")
		default:
			w.WriteString(lead + "\n")
			w.block(item, indent+"  ", indent+"  ")
		}
	}
}

// flow writes on one line a scalar, something empty, or a short list of scalars.
func (w *yamlWriter) flow(v value) (string, bool) {
	switch scalar := v.scalar.(type) {
	case string:
		return w.word(scalar), true
	case json.Number, bool:
		return fmt.Sprint(scalar), true
	}
	switch v.bracket {
	case 0:
		return "null", true
	case '{':
		return "{}", len(v.items) == 0
	}
	words := make([]string, len(v.items))
	for i, item := range v.items {
		if item.bracket != 0 {
			return "", false
		}
		words[i], _ = w.flow(item)
	}
	line := "[" + strings.Join(words, ", ") + "]"
	return line, len(line) <= maxFlowWidth
}

func (w *yamlWriter) word(text string) string {
	reserved := []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
	if w.bare.MatchString(text) && !slices.Contains(reserved, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text) // Go's escapes are all YAML's
}

// isLiteral is true of several lines, such as a script or PEM, that a block keeps exactly.
func isLiteral(text string) bool {
	body := strings.TrimSuffix(text, "\n")
	return strings.Contains(body, "\n") && body == strings.TrimSpace(body) && !strings.Contains(body, " \n") &&
		!strings.ContainsFunc(body, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}

func (w *yamlWriter) literal(lead, text, indent string) {
	body, endsLine := strings.CutSuffix(text, "\n")
	if endsLine {
		w.WriteString(lead + " |\n")
	} else {
		w.WriteString(lead + " |-\n")
	}
	for line := range strings.SplitSeq(body, "\n") {
		w.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
}
