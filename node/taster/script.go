package taster

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"lintel/node/runner/engine"
)

var errNoHandler = errors.New("the script has no handler; define function handler(event) at its top level")

// CheckScript finds out whether a script compiles and has a handler. It runs none of it, since a taster
// sees keys and has no sandbox.
func CheckScript(source string) error {
	err := engine.Check(source)
	if fault, ok := errors.AsType[*engine.SyntaxError](err); ok && fault.Line > 0 {
		return fmt.Errorf("line %d of the script: %s", fault.Line, fault.Message)
	} else if err != nil {
		return err
	}
	// The compiler refuses a second declaration of a global, whichever keyword made the first.
	if !compiles(source + "\n;let handler") {
		return nil
	}
	// A stray "@" is refused only in code, and so tells an assignment from a comment or a string that looks like one.
	if marked := markAssignments(source); marked != source && !compiles(marked) {
		return nil
	}
	return errNoHandler
}

func compiles(source string) bool { return engine.Check(source) == nil }

// markAssignments puts "@" after whatever seems to assign to the global handler.
func markAssignments(source string) string {
	assignment := regexp.MustCompile(`(?:[\w$.]|\b(?:const|let|var)\s+)*handler\s*=[=>]?|globalThis\[["']handler["']\]\s*=`)
	return assignment.ReplaceAllStringFunc(source, func(found string) string {
		switch strings.TrimSpace(strings.TrimSuffix(found, "=")) {
		case "handler", "this.handler", "globalThis.handler", `globalThis["handler"]`, `globalThis['handler']`:
			return found + "@"
		}
		return found
	})
}
