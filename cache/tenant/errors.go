package tenant

import (
	"fmt"
	"strconv"
	"strings"
)

// FieldError is one mistake in a document.
type FieldError struct {
	// Path is such as `origins[1]` or `labels.team`, and empty for the document as a whole.
	Path string `json:"path"`
	// Line counts from 1.
	Line int `json:"line"`
	// Message says what is wrong, and often how to mend it.
	Message string `json:"message"`
}

// Errors lists a document's faults in the order of their lines.
type Errors []FieldError

func (e Errors) Error() string {
	parts := make([]string, len(e))
	for i, fault := range e {
		if fault.Path == "" {
			parts[i] = fmt.Sprintf("line %d: %s", fault.Line, fault.Message)
		} else {
			parts[i] = fmt.Sprintf("line %d: %s: %s", fault.Line, fault.Path, fault.Message)
		}
	}
	return strings.Join(parts, "; ")
}

// refusal is a fault of the whole document, past which nothing can be read.
func refusal(line int, format string, args ...any) Errors {
	return Errors{{Line: line, Message: fmt.Sprintf(format, args...)}}
}

// quote makes a user's text fit for a message: short, and with nothing invisible in it.
func quote(text string) string {
	return strconv.Quote(clip(text, maxQuotedLength))
}

func clip(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length], "") + "…"
}
