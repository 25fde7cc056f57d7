package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// ran is how a command line ended.
type ran struct {
	code        int
	out, errOut string
}

// runLine must not be called in parallel: the library's help flag is a global, and each run writes to it.
func runLine(stdin string, words ...string) ran {
	var out, errOut strings.Builder
	code := Run(words, strings.NewReader(stdin), &out, &errOut)
	return ran{code, out.String(), errOut.String()}
}

// walk visits the commands that people see, each with the words that name it.
func walk(commands []*cli.Command, above []string, visit func(path []string, command *cli.Command)) {
	for _, command := range commands {
		if path := append(slices.Clone(above), command.Name); !command.Hidden {
			visit(path, command)
			walk(command.Subcommands, path, visit)
		}
	}
}

// shellWords returns the words of a line's first command, after the program's name.
func shellWords(line string) (words []string) {
	for _, word := range regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).FindAllString(line, -1)[1:] {
		if slices.Contains([]string{"|", ">", "#"}, word) {
			break
		}
		words = append(words, strings.Trim(word, `'"`))
	}
	return words
}

// parses returns the command that a line would run, and runs none.
func parses(line string) (reached []string, err error) {
	app := App()
	walk(app.Commands, nil, func(path []string, command *cli.Command) {
		command.Action = func(*cli.Context) error { reached = path; return nil }
	})
	err = app.Run(append([]string{"lintel"}, arrange(app, shellWords(line))...))
	return reached, err
}

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	overview := runLine("", "help").out
	walk(App().Commands, nil, func(path []string, command *cli.Command) {
		help := runLine("", append(path, "--help")...)
		if !strings.Contains(overview, "\n  "+path[0]+" ") || help != runLine("", append([]string{"help"}, path...)...) {
			t.Errorf("`lintel help` does not lead to %v", path)
		}
		for example := range strings.SplitSeq(command.UsageText, "\n") {
			if !strings.HasPrefix(example, "lintel ") || strings.Contains(example, " [") || !strings.Contains(help.out, "\n  "+example+"\n") {
				t.Errorf("%q is no example in the help of %v:\n%s", example, path, help.out)
			} else if reached, err := parses(example); err != nil || len(reached) < len(path) || !slices.Equal(reached[:len(path)], path) {
				t.Errorf("%q reaches %v: %v", example, reached, err)
			}
		}
	})
}

func TestTheManualHasEveryCommandAndItsExamplesParse(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range commandNames(App().Commands) {
		if !regexp.MustCompile("(?m)^\\| `" + name + "[ `]").Match(manual) {
			t.Errorf("docs/cli.md has no row for %s", name)
		}
	}
	for _, example := range regexp.MustCompile(`(?m)^(?:\$ )?(lintel .*)`).FindAllStringSubmatch(string(manual), -1) {
		if reached, err := parses(example[1]); reached == nil {
			t.Errorf("%q: %v", example[1], err)
		}
	}
}

func TestFlagsMayStandAnywhere(t *testing.T) {
	for given, want := range map[string]string{
		"get shop --json":                     "get --json -- shop",
		"--admin a:1 get --revision=2 shop":   "get --admin a:1 --revision=2 -- shop",
		"nodes --admin drain drain n1":        "nodes drain --admin drain -- n1",
		"apply -f - a.yaml --soak -- --b":     "apply -f - --soak -- a.yaml --b",
		"upgrade --cluster --binary b":        "upgrade --cluster --binary b --",
		"rollouts pause x -h":                 "rollouts pause --help",
		"get tenant shop":                     "get -- tenants/shop",
		"delete profiles a b":                 "delete -- profiles/a profiles/b",
		"delete tenants/block shop":           "delete -- tenants/block shop",
		"purge tenant /a.css":                 "purge -- tenant /a.css",
		"get shop --admin":                    "get --admin",
		"worker --index 1 --settings {} left": "worker --index 1 --settings {} left",
	} {
		if got := strings.Join(arrange(App(), strings.Fields(given)), " "); got != want {
			t.Errorf("%q became %q, not %q", given, got, want)
		}
	}
}

func TestMistakesAreNamedInOneLine(t *testing.T) {
	t.Setenv("LINTEL_ADMIN", unusedAPI(t))
	for given, want := range map[string]string{
		"aply -f x":                        `no command "aply" (did you mean apply?)`,
		"help sttaus":                      "(did you mean status?)",
		"frobnicate":                       `no command "frobnicate"; `,
		"get --jsno":                       "(did you mean --json?); see `lintel get --help`",
		"nodes drian n1":                   "(did you mean drain?)",
		"rollouts abort":                   "give ID; an example is `lintel rollouts abort orvrz6akuwcj`; see `lintel rollouts abort --help`",
		"backup -o edge.backup":            "an example is `lintel backup edge.backup`",
		"drill hnag --json":                "(did you mean hang?)",
		"backup -":                         "name a new file",
		"backup keygen -":                  "name a new file",
		"status a b":                       `unexpected argument "b"`,
		"status ../policy":                 "is not a name",
		"apply":                            "name a file",
		"apply x --prune":                  "--prune and --selector go together",
		"delete a --no-wait --soak":        "cannot go together",
		"get shop --selector a=b":          "--selector is not for one document",
		"get profiles --export":            "--export is not for a list of profiles",
		"purge shop":                       "give paths or --tag, or else --all",
		"purge shop /a --all":              "give paths or --tag, or else --all",
		"rollback shop --checkpoint 3":     "give either",
		"token create ci --host a.test":    "a scope needs --tenant",
		"token create ci --expires 0s":     "above zero",
		"policy set frozen":                "is not such as",
		"policy set dns=null dns.ttl=30s":  "both whole and in part",
		"completion powershell":            "bash, zsh or fish",
		"backup verify --json no-such.age": "no such file",
	} {
		if got := runLine("", strings.Fields(given)...); got.code != exitFailed || got.out != "" || strings.Count(got.errOut, "\n") != 1 || !strings.Contains(got.errOut, want) {
			t.Errorf("%q gave %+v; want %q", given, got, want)
		}
	}
}

func TestGetLeadsToTheListThatWasMeant(t *testing.T) {
	for word, want := range map[string]string{"nodes": "none; `lintel nodes` lists those\n", "profile": "none; `lintel get profiles` lists those\n", "shop": "none\n"} {
		admin := scripted(t, turn{"GET /v1/tenants/" + word, http.StatusNotFound, `{"code": "not_found", "detail": "none"}`})
		if got := runLine("", "get", word, "--admin", admin); got != (ran{exitFailed, "", "lintel: " + want}) {
			t.Errorf("get %s gave %+v", word, got)
		}
	}
}

func TestATokenFlagBeatsEitherVariable(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"sent": "`+r.Header.Get("Authorization")+`"}`)
	}))
	defer echo.Close()
	written, filed, file := strings.Repeat("w", 32), strings.Repeat("f", 32), filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte(filed), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ variable, value, flag, want string }{
		{"LINTEL_ADMIN_TOKEN", written, "--admin-token-file=" + file, filed},
		{"LINTEL_ADMIN_TOKEN_FILE", file, "--admin-token=" + written, written},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if got := runLine("", "get", "shop", "--admin", echo.URL, c.flag); !strings.Contains(got.out, "Bearer "+c.want) {
				t.Errorf("%s gave %+v", c.flag, got)
			}
		})
	}
}
