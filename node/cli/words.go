package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"lintel/node/cli/source"
)

const anyNumber = math.MaxInt

// line is a command line, sorted out. The library stops reading flags at the first argument, so it is
// given them first.
type line struct {
	// command is the last that path names, or the root.
	command         *cli.Command
	path, arguments []string
	// flags holds each with its value.
	flags [][]string
	// unfinished says that the last flag lacks its value, and help that help is asked for.
	unfinished, help bool
}

func parseLine(app *cli.App, words []string) line {
	l := line{command: &cli.Command{Subcommands: app.Commands}}
	if len(words) > 1 && words[0] == "help" {
		words, l.help = words[1:], true
	}
	for ; len(words) > 0; words = words[1:] {
		word := words[0]
		switch name := strings.TrimLeft(word, "-"); {
		case word == "--":
			l.arguments = append(l.arguments, words[1:]...)
			return l
		case word == "--help" || word == "-help" || word == "-h":
			l.help = true
		case name != word && name != "" && !takesValue(l.command, name):
			l.flags = append(l.flags, words[:1])
		case name != word && name != "" && len(words) == 1:
			l.flags, l.unfinished = append(l.flags, words), true
		case name != word && name != "":
			l.flags, words = append(l.flags, words[:2]), words[1:]
		case len(l.arguments) == 0 && l.command.Command(word) != nil:
			l.command, l.path = l.command.Command(word), append(l.path, word)
		default:
			l.arguments = append(l.arguments, word)
		}
	}
	return l
}

// takesValue looks below the command too, since a flag may come before the name of the one that has it.
func takesValue(command *cli.Command, name string) bool {
	for _, flag := range command.Flags {
		if documented, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
			return documented.TakesValue()
		}
	}
	return slices.ContainsFunc(command.VisibleCommands(), func(below *cli.Command) bool { return takesValue(below, name) })
}

// arrange returns the words in the order that the library can read.
func arrange(app *cli.App, words []string) []string {
	switch l := parseLine(app, words); {
	case l.command.Hidden:
		return words
	case len(l.path) == 0 && len(l.arguments) > 0: // there is no such command, whatever its flags are
		return []string{"--", l.arguments[0]}
	case l.help:
		return append(l.path, "--help")
	case l.unfinished:
		return slices.Concat(l.path, slices.Concat(l.flags...))
	default:
		return slices.Concat(l.path, slices.Concat(l.flags...), []string{"--"}, l.wholeNames())
	}
}

// wholeNames returns the arguments, with a kind that stands before names made part of each: `profile saas` is profiles/saas.
func (l line) wholeNames() []string {
	if len(l.arguments) < 2 || !slices.Contains([]string{"get", "status", "rollback", "delete"}, l.command.Name) {
		return l.arguments
	}
	kind := strings.TrimSuffix(l.arguments[0], "s") + "s"
	if kind != source.Tenants && !slices.Contains(source.Folders(), kind) {
		return l.arguments
	}
	var names []string
	for _, name := range l.arguments[1:] {
		names = append(names, kind+"/"+name)
	}
	return names
}

// takes checks the number of a command's arguments, unless they begin with a sub-command.
func takes(least, most int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		switch given := c.Args().Slice(); {
		case len(given) > 0 && c.Command.Command(given[0]) != nil:
			return nil
		case len(given) < least:
			return usageError(c, errors.New("give "+strings.Fields(c.Command.ArgsUsage)[0]), true)
		case len(given) > most:
			return usageError(c, fmt.Errorf("unexpected argument %q%s", given[most], suggest(given[0], commandNames(c.Command.Subcommands))), true)
		case slices.Contains(given, ""): // as from a variable that is not set
			return usageError(c, errors.New("an argument is empty"), true)
		}
		return nil
	}
}

// usageError is one line, where the library would print the whole help.
func usageError(c *cli.Context, err error, _ bool) error {
	hint := ""
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		hint = suggest("--"+name, flagNames(c.Command))
	}
	if example, _, _ := strings.Cut(c.Command.UsageText, "\n"); hint == "" && example != "" {
		hint = "; an example is `" + example + "`"
	}
	return fmt.Errorf("%w%s; see `%s --help`", err, hint, c.Command.HelpName)
}

func commandNames(commands []*cli.Command) (names []string) {
	for _, command := range commands {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	return names
}

func flagNames(command *cli.Command) (names []string) {
	for _, flag := range command.VisibleFlags() {
		if name := flag.Names()[0]; len(name) == 1 {
			names = append(names, "-"+name)
		} else {
			names = append(names, "--"+name)
		}
	}
	return names
}

// suggest is a clause that names what a word may have been meant as, or nothing.
func suggest(word string, names []string) string {
	// A swap of two letters is two edits.
	best, fewest := "", 3
	for _, name := range names {
		edits := smetrics.WagnerFischer(strings.ToLower(word), name, 1, 1, 2)
		if len(strings.TrimLeft(word, "-")) > 2 && strings.HasPrefix(name, word) {
			edits = min(edits, 2)
		}
		if edits < fewest {
			best, fewest = name, edits
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}
