package tenant

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const shellCure = "put it in a file and send that with curl --data-binary @FILE"

const curlyQuoteMessage = `this line has curly quotes, as word processors and chat programs write them; replace them with straight ones (")`

func startsWithCurlyQuote(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("“”„‘’", r)
}

// explainMangling recognises a refused document that a shell or curl spoiled on its way here. The
// faults that a parser finds in such a text are not in the user's file, and would mislead.
func explainMangling(raw []byte, text string) Errors {
	trimmed := strings.TrimSpace(text)
	switch {
	case isFileName(trimmed):
		file := strings.TrimPrefix(trimmed, "@")
		return refusal(1, "the body is the file name %s, not the file's contents; send those with curl --data-binary @FILE", quote(file))
	case lostZeroBytes(raw):
		return refusal(1, "the document is UTF-16 that has lost its zero bytes, as happens with curl -d @FILE; send it with curl --data-binary @FILE")
	case keptShellQuoting(trimmed):
		return refusal(1, "the document looks like JSON whose quotes were spoiled by the shell; %s", shellCure)
	case lostLineBreaks(text):
		return refusal(1, "the document is YAML on a single line: curl -d @FILE removes line breaks; send it with curl --data-binary @FILE")
	}
	return nil
}

func isFileName(text string) bool {
	if strings.ContainsAny(text, "\n{[#") || strings.Contains(text, ": ") {
		return false
	}
	return strings.HasPrefix(text, "@") ||
		slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(text)))
}

func lostZeroBytes(raw []byte) bool {
	marked := bytes.HasPrefix(raw, []byte{0xFF, 0xFE}) || bytes.HasPrefix(raw, []byte{0xFE, 0xFF})
	return marked && len(raw) > 2 && !bytes.Contains(raw, []byte{0})
}

// keptShellQuoting recognises the single quotes that cmd.exe passes on, and the backslashes that a
// shell passes on when it needed none.
func keptShellQuoting(text string) bool {
	return strings.HasPrefix(text, "'{") || strings.HasPrefix(text, `{\"`)
}

// lostQuotes recognises what is left of JSON whose quotes a shell took. Mostly that is good YAML.
func lostQuotes(text string) bool {
	return strings.HasPrefix(text, "{") && !strings.ContainsAny(strings.TrimSpace(text), "\"'\n")
}

// lostLineBreaks recognises block YAML that was run together. Such a line may well parse: as a
// comment, as a string, or as its first field alone.
func lostLineBreaks(text string) bool {
	if strings.Contains(text, "\n") || strings.HasPrefix(strings.TrimLeft(text, "-[ \t"), "{") {
		return false
	}
	hosts, origins := strings.Contains(text, "hosts:"), strings.Contains(text, "origins:")
	runOn := strings.HasPrefix(text, "#") || strings.HasPrefix(text, "---") ||
		strings.Contains(strings.ReplaceAll(text, " ", ""), ":-") || strings.Count(text, ": ") > 1
	certificate := strings.Contains(text, "certificate:") || strings.Contains(text, "certificate_ref:")
	return hosts && origins || (hosts || origins || certificate) && runOn
}
