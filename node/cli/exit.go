package cli

import (
	"errors"
	"net/http"
	"strings"

	"lintel/node/cli/follow"
	"lintel/node/cli/screen"
	"lintel/node/cli/source"
	"lintel/node/client"
)

// The exit codes, besides 0.
const (
	exitFailed  = 1
	exitUnasked = 2
	exitUndone  = 3
)

// unasked is a failure that says nothing of the cluster.
type unasked struct{ error }

func (u unasked) Unwrap() error { return u.error }

// undone is a change that was taken back.
type undone struct{ error }

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// ExitCode returns the one for a command's error.
func ExitCode(err error) int {
	problem, _ := errors.AsType[*client.Problem](err)
	switch {
	case is[*follow.Undone](err), is[undone](err):
		return exitUndone
	case is[unasked](err), is[*follow.Left](err), client.Passing(err):
		return exitUnasked
	case problem != nil && (problem.Status == http.StatusUnauthorized || problem.Code == ""): // without a code, it is not the API's
		return exitUnasked
	default:
		return exitFailed
	}
}

// mistaken is an error that has mistakes in files to go before it.
type mistaken struct {
	error
	mistakes source.Mistakes
}

func (m mistaken) Unwrap() error { return m.error }

func printMistakes(out *screen.Screen, mistakes source.Mistakes) {
	for _, mistake := range mistakes {
		out.Linef("%s", mistake)
	}
}

// complain indents all but the first line, so that nobody's text can pass for a line of Lintel's.
func complain(out *screen.Screen, err error) {
	if m, ok := errors.AsType[mistaken](err); ok {
		printMistakes(out, m.mistakes)
	}
	text := err.Error()
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		text = strings.NewReplacer("?confirm=", "--confirm ", "?confirm", "--block-everyone", "stored: line 1: ", "stored: ").Replace(text)
		if len(problem.Errors) > 1 && !is[mistaken](err) {
			for _, mistake := range problem.Errors {
				text += "\n" + strings.TrimPrefix(mistake.Path+": ", ": ") + mistake.Message
			}
		}
	}
	lead := "lintel:"
	for line := range strings.SplitSeq(text, "\n") {
		out.Linef("%s %s", lead, line)
		lead = " "
	}
}
