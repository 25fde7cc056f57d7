package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/client"
)

// completionTimeout is how long a person at a prompt waits for names from the cluster.
const completionTimeout = time.Second

// Each script hands the words so far to `lintel complete`, and falls back on files if that prints nothing.
const (
	bashCompletion = `_lintel() {
  local line=${COMP_LINE:0:COMP_POINT} words word
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <("$1" complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _lintel lintel
`
	zshCompletion = `#compdef lintel
_lintel() {
  local -a found
  found=(${(f)"$(${~words[1]} complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _lintel ]]; then _lintel "$@"; else compdef _lintel lintel; fi
`
	fishCompletion = `function __lintel_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  $words[1] complete $words[2..] "$current" 2>/dev/null | string match '*'; or __fish_complete_path "$current"
end
complete -c lintel -f -a '(__lintel_complete)'
`
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "SHELL", Before: takes(1, 1),
		Usage: "print the script that completes commands, flags and names in bash, zsh or fish",
		UsageText: "lintel completion bash > ~/.local/share/bash-completion/completions/lintel\n" +
			"lintel completion zsh > \"${fpath[1]}/_lintel\"\nlintel completion fish > ~/.config/fish/completions/lintel.fish",
		Action: func(c *cli.Context) error {
			script, known := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Args().First()]
			if !known {
				return usageError(c, fmt.Errorf("the shell is bash, zsh or fish, not %q", c.Args().First()), true)
			}
			_, err := io.WriteString(c.App.Writer, script)
			return err
		},
	}
}

// completeCommand prints what the last of its arguments may become.
func completeCommand() *cli.Command {
	return &cli.Command{
		Name: "complete", Hidden: true, SkipFlagParsing: true, HideHelp: true,
		Action: func(c *cli.Context) error {
			words := c.Args().Slice()
			if len(words) == 0 {
				return nil
			}
			begun := words[len(words)-1]
			for _, word := range candidates(c.Context, parseLine(c.App, words[:len(words)-1]), begun) {
				if strings.HasPrefix(word, begun) && shellWord(word) == word {
					fmt.Fprintln(c.App.Writer, word)
				}
			}
			return nil
		},
	}
}

func candidates(ctx context.Context, l line, begun string) (words []string) {
	switch {
	case l.unfinished:
		return nil
	case strings.HasPrefix(begun, "-"):
		return append(flagNames(l.command), "--help")
	case len(l.path) == 0:
		return commandNames(l.command.Subcommands)
	case len(l.arguments) == 0:
		words = commandNames(l.command.Subcommands)
	case l.command.ArgsUsage != "TENANT...":
		return nil
	}
	if strings.Contains(l.command.ArgsUsage, "KIND") {
		words = append(words, kinds()...)
	}
	first, _, _ := strings.Cut(l.command.ArgsUsage, " ")
	switch first = strings.Trim(first, "[]."); first {
	case "SHELL":
		return []string{"bash", "fish", "zsh"}
	case "DRILL":
		return drillNames()
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	return append(words, namesOf(ctx, l, first, begun)...)
}

// namesOf asks the cluster that the line names. Whatever goes wrong, there are just no names.
func namesOf(ctx context.Context, l line, placeholder, begun string) (names []string) {
	admin := l.client()
	if admin == nil {
		return nil
	}
	switch placeholder {
	case "TENANT":
		query := url.Values{}
		if begun != "" {
			query.Set("search", begun)
		}
		page, _ := client.Get[api.TenantPage](ctx, admin, "/v1/tenants?"+query.Encode())
		for _, entry := range page.Tenants {
			names = append(names, entry.Name)
		}
	case "NODE":
		cluster, _ := client.Get[api.Cluster](ctx, admin, "/v1/cluster")
		for _, member := range cluster.Nodes {
			names = append(names, member.Name)
		}
	case "ID":
		page, _ := client.Get[api.RolloutPage](ctx, admin, "/v1/rollouts?limit=10")
		for _, r := range page.Rollouts {
			names = append(names, r.ID)
		}
	}
	return names
}

// client returns the one that the line's flags and the environment describe, or nil.
func (l line) client() (admin *client.Client) {
	others := func(flag []string) bool { return !strings.HasPrefix(flag[0], "--admin") }
	reader := &cli.App{Flags: client.Flags(), Writer: io.Discard, Action: func(c *cli.Context) (err error) {
		admin, err = client.From(c)
		return err
	}}
	_ = reader.Run(append([]string{"lintel"}, slices.Concat(slices.DeleteFunc(l.flags, others)...)...))
	return admin
}
