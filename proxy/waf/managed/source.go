package managed

import (
	_ "embed" // for setup.conf
	"fmt"
	"io/fs"
	"path"
	"strings"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
)

//go:embed setup.conf
var setup string

const (
	rulesDir = "@owasp_crs"
	// paranoiaGate begins the rule that skips the rest of a file, below the level that follows it.
	paranoiaGate = `SecRule TX:DETECTION_PARANOIA_LEVEL "@lt `
	// usedTag is the only one that a rule picks others by.
	usedTag = "tag:'xss-perf-disable'"
)

// source is the SecLang of one paranoia level. Coraza pays for every rule that it passes, even one that
// only steers, so whatever is known in advance is settled here.
func source(paranoia int) (string, error) {
	files, err := fs.Glob(coreruleset.FS, rulesDir+"/REQUEST-*.conf")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	out.WriteString(setup)
	for _, file := range files {
		// 905 exempts requests from loopback, where a proxy in front may be. 949 adds up the score, as Inspect does.
		if name := path.Base(file); strings.HasPrefix(name, "REQUEST-905") || strings.HasPrefix(name, "REQUEST-949") {
			continue
		}
		text, err := fs.ReadFile(coreruleset.FS, file)
		if err != nil {
			return "", fmt.Errorf("read the rule set: %w", err)
		}
		appendRules(&out, string(text), paranoia)
	}
	return out.String(), nil
}

// appendRules relies on the rule set's layout, in which each action has a line to itself.
func appendRules(out *strings.Builder, text string, paranoia int) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if level, isGate := strings.CutPrefix(line, paranoiaGate); isGate {
			if int(level[0]-'0') > paranoia {
				return
			}
			continue
		}
		if !isNeedless(line, out) {
			out.WriteString(strings.Replace(line, "@pmFromFile ", "@pmFromFile "+rulesDir+"/", 1))
			out.WriteByte('\n')
		}
	}
}

// isNeedless picks what only Coraza's own logs would show, and changes to rules that were left out.
func isNeedless(line string, sofar *strings.Builder) bool {
	if rest, ok := strings.CutPrefix(line, "SecRuleUpdateTargetById "); ok {
		id, _, _ := strings.Cut(rest, " ")
		return !strings.Contains(sofar.String(), `"id:`+id+",")
	}
	return strings.HasSuffix(line, `,\`) &&
		(strings.HasPrefix(line, "logdata:") || strings.HasPrefix(line, "tag:") && !strings.HasPrefix(line, usedTag))
}
