package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/urfave/cli/v2"
)

func policyCommand() *cli.Command {
	show := online(func(s *session) error {
		policy, err := fetch[json.RawMessage](s, "/v1/policy")
		if err != nil {
			return err
		}
		return s.showDocument("", policy)
	})
	return &cli.Command{
		Name: "policy", Before: takes(0, 0),
		Usage:     "show or set the pace of rollouts, and the cluster's other settings",
		UsageText: "lintel policy\nlintel policy set frozen=true",
		Flags:     onlineFlags(),
		Action:    show,
		Subcommands: []*cli.Command{
			{Name: "show", Before: takes(0, 0), Usage: "print the policy", UsageText: "lintel policy show --json", Flags: onlineFlags(), Action: show},
			{
				Name: "set", ArgsUsage: "FIELD=VALUE...", Before: takes(1, anyNumber),
				Usage: "change some fields, and print the policy",
				UsageText: "lintel policy set canary_bake=30s soak=1h\n" +
					`lintel policy set dns.name=edge.example.com 'dns.nameservers=["ns1.example.com"]'` + "\nlintel policy set dns=null",
				Description: "A value is JSON if it can be read as that, and otherwise text.",
				Flags:       onlineFlags(),
				Action:      online(setPolicy),
			},
		},
	}
}

func setPolicy(s *session) error {
	var changes patch
	for _, setting := range s.Args().Slice() {
		if err := changes.set(setting); err != nil {
			return usageError(s.Context, err, true)
		}
	}
	policy, err := submit[json.RawMessage](s, http.MethodPatch, "/v1/policy", &changes)
	if err != nil {
		return err
	}
	return s.showDocument("", policy)
}

// patch is a value, or an object of patches. The API judges its fields.
type patch struct {
	value  json.RawMessage
	fields map[string]*patch
}

func (p *patch) set(setting string) error {
	path, value, ok := strings.Cut(setting, "=")
	if !ok || path == "" {
		return fmt.Errorf("%q is not such as canary_bake=30s", setting)
	}
	for key := range strings.SplitSeq(path, ".") {
		if p.value != nil {
			break
		}
		if p.fields == nil {
			p.fields = map[string]*patch{}
		}
		if p.fields[key] == nil {
			p.fields[key] = new(patch)
		}
		p = p.fields[key]
	}
	if p.value != nil || p.fields != nil {
		return fmt.Errorf("%s is set twice, or both whole and in part", path)
	}
	if p.value = json.RawMessage(value); !json.Valid(p.value) {
		p.value, _ = json.Marshal(value) // a string cannot fail
	}
	return nil
}

func (p *patch) MarshalJSON() ([]byte, error) {
	if p.value != nil {
		return p.value, nil
	}
	return json.Marshal(p.fields)
}
