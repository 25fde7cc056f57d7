package tenant

import (
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewTextReader reads r as UTF-8. It drops a byte-order mark, and converts UTF-16 that has one.
func NewTextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, newTextDecoder())
}

func newTextDecoder() transform.Transformer {
	return unicode.BOMOverride(transform.Nop)
}

// readText returns raw as valid UTF-8 whose lines end in "\n".
func readText(raw []byte) (string, Errors) {
	if len(raw) > MaxDocumentSize {
		return "", refusal(1, "the document is larger than the limit of %d bytes", MaxDocumentSize)
	}
	decoded, _, err := transform.Bytes(newTextDecoder(), raw)
	if err != nil {
		return "", refusal(1, "the document is not text: %v", err)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\r", "\n")

	for offset, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[offset:], string(utf8.RuneError)):
			return "", refusal(lineAt(text, offset), "the byte 0x%02X is not UTF-8; save the document as UTF-8", text[offset])
		case r < ' ' && r != '\n' && r != '\t':
			return "", refusal(lineAt(text, offset), "the document has the control character %U; save it as plain UTF-8 text", r)
		}
	}
	return text, nil
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:offset], "\n")
}
