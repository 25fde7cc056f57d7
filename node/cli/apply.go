package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/cache/tenant"
	"lintel/node/cli/screen"
	"lintel/node/cli/source"
	"lintel/node/plural"
)

const aboutFiles = "A file holds YAML or JSON documents, or one JSON document a line. Each is named by its `name`, or else by its file.\n" +
	"It is a tenant, unless its directory is called profiles, certificates, datasets or blocks, or its name is such as profiles/saas."

// repeated is a flag that may be given again, and unlike the library's lists leaves commas alone.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, " ") }

func (r *repeated) Set(value string) error {
	*r = append(*r, value)
	return nil
}

// fileFlags begin with one flag under two names. The library's aliases cannot be mixed, and would repeat the value.
func fileFlags(more ...cli.Flag) []cli.Flag {
	files := new(repeated)
	return append([]cli.Flag{
		&cli.GenericFlag{Name: "f", Value: files, TakesFile: true, Usage: "`PATH` of a file or a directory, or - for standard input; may be repeated"},
		&cli.GenericFlag{Name: "file", Value: files, TakesFile: true, Hidden: true},
	}, more...)
}

func importFlags() []cli.Flag {
	return fileFlags(
		&cli.BoolFlag{Name: "prune", Usage: "delete the tenants that match --selector and are not in the files"},
		&cli.StringFlag{Name: "selector", Usage: "with --prune: the `LABELS` of the tenants that the files stand for, such as team=web"},
		confirmFlag(),
		&cli.BoolFlag{Name: "partial", Usage: "leave out the tenants that are refused, and go on with the rest"},
		&cli.BoolFlag{Name: "block-everyone", Usage: "allow a block that refuses every address, for every tenant"},
	)
}

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", ArgsUsage: "-f PATH...",
		Usage: "roll files out, and follow them ring by ring",
		UsageText: "lintel apply -f shop.yaml\n" +
			"lintel apply -f edge/ --prune --selector team=web\n" +
			"lintel apply -f tenants.ndjson --partial --no-wait",
		Description: aboutFiles + "\nAll the tenants go as one rollout. It exits with 3 if that is rolled back. Ctrl-C stops following, and not the rollout.",
		Flags:       changeFlags(importFlags()...),
		Action:      online(func(s *session) error { return s.withChanges(s.carryOut) }),
	}
}

func planCommand() *cli.Command {
	return &cli.Command{
		Name: "plan", ArgsUsage: "-f PATH...",
		Usage:       "show what apply would change, and how recent requests would fare",
		UsageText:   "lintel plan -f shop.yaml\nlintel plan -f edge/ --prune --selector team=web --json",
		Description: aboutFiles,
		Flags:       onlineFlags(importFlags()...),
		Action: online(func(s *session) error {
			return s.withChanges(func(changes ...change) error { return s.plan(s.Context.Context, changes) })
		}),
	}
}

func validateCommand() *cli.Command {
	return &cli.Command{
		Name: "validate", ArgsUsage: "-f PATH...",
		Usage:       "check files, without a cluster",
		UsageText:   "lintel validate -f shop.yaml\nlintel validate edge/ --json",
		Description: aboutFiles,
		Flags:       fileFlags(jsonFlag()),
		Action:      validate,
	}
}

// readFiles takes arguments as files too, since that is what the shell makes of `-f *.yaml`.
func readFiles(c *cli.Context) (*source.Set, error) {
	paths := slices.Concat(*c.Generic("f").(*repeated), c.Args().Slice())
	if len(paths) == 0 {
		return nil, usageError(c, errors.New("name a file or a directory with -f"), true)
	}
	set, err := source.Read(paths, c.App.Reader)
	if mistakes, ok := errors.AsType[source.Mistakes](err); ok {
		return nil, mistaken{fmt.Errorf("%s in reading the files", plural.Of(len(mistakes), "mistake")), mistakes}
	} else if err != nil {
		return nil, err
	}
	for _, path := range set.LeftOut {
		screen.New(c.App.ErrWriter).Linef("%s: left out, since it is not named as configuration is", path)
	}
	return set, nil
}

func (s *session) withChanges(use func(...change) error) error {
	switch prune := s.Bool("prune"); {
	case prune != s.IsSet("selector"):
		return usageError(s.Context, errors.New("--prune and --selector go together, so that pruning never means all"), true)
	case prune && s.Bool("partial"):
		return usageError(s.Context, errors.New("--prune cannot go with --partial: a tenant that was left out would be deleted"), true)
	}
	set, err := readFiles(s.Context)
	if err != nil {
		return err
	}
	defer set.Close()
	steps := set.Steps(s.Bool("prune") || s.Bool("partial"))
	if s.Bool("prune") && !slices.ContainsFunc(steps, func(step source.Step) bool { return step.Name == "" }) {
		return errors.New("the files hold no tenant, and --prune does not empty a selection")
	}
	changes := make([]change, len(steps))
	for i, step := range steps {
		c := change{subject: step.Name, method: http.MethodPut, path: source.Route(step.Name), query: s.query(), body: step.Body(), step: &step}
		if step.Name == "" {
			c.subject, c.method, c.path, c.query = "tenants", http.MethodPost, "/v1/tenants", s.query("prune", "selector", "confirm", "partial")
		} else if tenant.Folder(step.Name) == tenant.Blocks && s.Bool("block-everyone") {
			c.query.Set("confirm", "true")
		}
		changes[i] = c
	}
	return use(changes...)
}

func (s *session) tellOfSkipped(c change, skipped int, mistakes tenant.Errors) {
	if skipped > 0 && c.step != nil {
		printMistakes(s.notes, c.step.Locate(mistakes))
		s.notes.Linef("warning: %s left out", plural.Of(skipped, "tenant"))
	}
}

func validate(c *cli.Context) error {
	var report source.Report
	set, err := readFiles(c)
	if unread, ok := errors.AsType[mistaken](err); ok {
		report, err = source.Report{Mistakes: unread.mistakes, MistakeCount: len(unread.mistakes), Unchecked: []string{"the documents' fields, until all the files can be read"}}, nil
	} else if err == nil {
		defer set.Close()
		report, err = set.Validate()
	}
	if err != nil {
		return err
	}
	out, failure := screen.New(c.App.Writer), fmt.Errorf("not valid: %s", plural.Of(report.MistakeCount, "mistake"))
	switch {
	case c.Bool("json"):
		if err := out.JSON(report); err != nil || report.Valid {
			return err
		}
		return failure
	case !report.Valid:
		return mistaken{failure, report.Mistakes}
	}
	out.Linef("%s: %s. Only a cluster can check:", out.Paint(screen.Good, "valid"), plural.Of(report.Documents, "document"))
	for _, gap := range report.Unchecked {
		out.Linef("  %s", gap)
	}
	return out.Err()
}
