package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/cli/source"
	"lintel/node/client"
)

const checkpoints = "checkpoints"

// kinds are what get can list.
func kinds() []string { return append(source.Folders(), source.Tenants, checkpoints) }

func getCommand() *cli.Command {
	return &cli.Command{
		Name: "get", ArgsUsage: "[TENANT | KIND | KIND/NAME]", Before: takes(0, 1),
		Usage: "list tenants or other things, or print one as YAML that apply takes back",
		UsageText: "lintel get --selector team=web\nlintel get shop > shop.yaml\nlintel get shop --revision 3 --json\n" +
			"lintel get profiles\nlintel get profiles/saas\nlintel get --export > tenants.ndjson",
		Description: "The kinds are tenants, profiles, certificates, datasets, blocks and checkpoints. Secrets are masked, and applying a mask keeps its secret.",
		Flags: onlineFlags(pageFlags(
			&cli.StringFlag{Name: "selector", Usage: "only the tenants that have these `LABELS`, such as team=web,tier=gold"},
			&cli.StringFlag{Name: "search", Usage: "only the tenants whose names begin with this `TEXT`, or the one whose host it is"},
			&cli.BoolFlag{Name: "export", Usage: "print every tenant's document, one JSON document a line"},
			&cli.Uint64Flag{Name: "revision", Usage: "print the document of this `NUMBER`", DefaultText: "the wanted one"},
			&cli.BoolFlag{Name: "effective", Usage: "print the document with its profile merged in"},
		)...),
		Action: online(get),
	}
}

func get(s *session) error {
	what := source.Tenants
	if s.Args().Present() {
		what = s.Args().First()
	}
	form, misfits, action := "a list of "+what, []string{"revision", "effective"}, s.list
	switch {
	case !slices.Contains(kinds(), what):
		form, misfits, action = "one document", []string{"selector", "search", "export", "limit", "after"}, s.getDocument
	case what != source.Tenants:
		misfits = append(misfits, "selector", "search", "export")
	case s.Bool("export"):
		form, misfits, action = "an export", append(misfits, "search", "limit"), s.export
	}
	if i := slices.IndexFunc(misfits, s.IsSet); i >= 0 {
		return usageError(s.Context, fmt.Errorf("--%s is not for %s", misfits[i], form), true)
	}
	return action(what)
}

func (s *session) getDocument(written string) error {
	name, err := source.ParseName(written)
	if err != nil {
		return err
	}
	document, err := fetch[json.RawMessage](s, source.Route(name)+"?"+s.query("revision", "effective").Encode())
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusNotFound {
		return fmt.Errorf("%w%s", err, otherMeaning(written))
	} else if err != nil {
		return err
	}
	return s.showDocument(name, document)
}

// otherMeaning is a clause that gives the command for a word which names no tenant, or nothing.
func otherMeaning(word string) string {
	switch plural := strings.TrimSuffix(word, "s") + "s"; {
	case slices.Contains(kinds(), plural):
		return "; `lintel get " + plural + "` lists those"
	case slices.Contains([]string{"nodes", "rollouts", "events"}, plural):
		return "; `lintel " + plural + "` lists those"
	case plural == "tokens":
		return "; `lintel token list` lists those"
	}
	return ""
}

// showDocument prints a JSON object as YAML, unless JSON is asked for.
func (s *session) showDocument(name string, document json.RawMessage) error {
	if s.Bool("json") {
		return s.out.JSON(document)
	}
	text, err := source.YAML(name, document)
	if err == nil {
		_, err = io.WriteString(s.App.Writer, text)
	}
	return err
}

func (s *session) export(string) error {
	response, err := s.admin.Export(s.Context.Context, s.query("selector", "after"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); s.out.Err() == nil; {
		var document json.RawMessage
		if err := lines.Decode(&document); err == io.EOF {
			break
		} else if err != nil {
			return unasked{fmt.Errorf("the export broke off, and is not whole: %w", err)}
		}
		_ = s.out.JSONLine(document) // the loop asks
	}
	return nil
}

func (s *session) list(kind string) error {
	path, v := "/v1/"+kind+s.pageQuery("selector", "search"), s.view()
	switch kind {
	case tenant.Profiles:
		return listPage(s, path, func(p api.SharedPage) (string, []screen.Text) { return p.Next, v.Profiles(p.Profiles) })
	case tenant.Certificates:
		return listPage(s, path, func(p api.SharedPage) (string, []screen.Text) { return p.Next, v.Certificates(p.Certificates) })
	case tenant.Datasets:
		return listPage(s, path, func(p api.DatasetPage) (string, []screen.Text) { return p.Next, v.Datasets(p.Datasets) })
	case tenant.Blocks:
		return listPage(s, path, func(p api.BlockPage) (string, []screen.Text) { return p.Next, v.Blocks(p.Blocks) })
	case checkpoints:
		return listPage(s, path, func(p api.CheckpointPage) (string, []screen.Text) { return p.Next, v.Checkpoints(p.Checkpoints) })
	default:
		return listPage(s, path, func(p api.TenantPage) (string, []screen.Text) { return p.Next, v.Tenants(p.Tenants) })
	}
}
