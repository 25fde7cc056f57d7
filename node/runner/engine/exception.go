package engine

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"modernc.org/quickjs"

	"lintel/proxy/action/script"
)

// outOfMemory also takes null for that: the engine throws it when there is no room for an error.
func outOfMemory(err error) bool {
	text := err.Error()
	return text == "null" || text == "OOM" || strings.HasPrefix(text, "InternalError: out of memory")
}

func exceptionOf(err error) *script.Exception {
	e := &script.Exception{Message: cmp.Or(clip(err.Error()), "an exception that has no text")}
	if thrown, ok := errors.AsType[*quickjs.Error](err); ok {
		e.Line = lineOf(thrown.Stack)
	}
	return e
}

// lineOf finds the script's innermost frame, which reads "at name (<eval>:line:column)".
func lineOf(stack string) int {
	for frame := range strings.Lines(stack) {
		if _, place, ok := strings.Cut(frame, "<eval>:"); ok && !strings.Contains(frame, "at lintel_") {
			digits, _, _ := strings.Cut(strings.TrimRight(place, ")\n"), ":")
			if line, err := strconv.Atoi(digits); err == nil && line > 0 && line <= script.MaxSource {
				return line
			}
		}
	}
	return 0
}

// clip copies, so that a long text is not kept for the sake of its start.
func clip(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), script.MaxText)], ""))
}
