package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"lintel/e2e/harness"
)

const monitoringDir = "../docs/monitoring/"

var (
	labelMatcher = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
	labelList    = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)`)
	labelInText  = regexp.MustCompile(`\{\{ *(?:\$labels\.)?(\w+) *\}\}`)
	rangeOrCall  = regexp.MustCompile(`\[[^\]]*\]|\w+ *\(|\b(?:and|or|unless)\b`)
	selector     = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\{[^}]*\})?`)
)

// promQuery is an expression, and the text in which its labels are shown.
type promQuery struct{ expr, text string }

// exported has the values of each label of each metric. A label with none may have any.
type exported map[string]map[string][]string

func exportedBy(t *testing.T, n *harness.Node) exported {
	metrics := exported{"up": {"job": nil, "instance": nil}} // Prometheus adds these three
	for series := range scrape(t, n) {
		name, _, _ := strings.Cut(series, "{")
		if metrics[name] == nil {
			metrics[name] = maps.Clone(metrics["up"])
		}
		for _, m := range labelMatcher.FindAllStringSubmatch(series, -1) {
			metrics[name][m[1]] = append(metrics[name][m[1]], m[3])
		}
	}
	return metrics
}

// lacks returns what q names and is not exported.
func (e exported) lacks(q promQuery) (missing []string) {
	labels := map[string][]string{}
	for _, s := range selector.FindAllStringSubmatch(rangeOrCall.ReplaceAllString(labelList.ReplaceAllString(q.expr, ""), ""), -1) {
		metric := e[s[1]]
		if metric == nil {
			return []string{s[1]}
		}
		maps.Copy(labels, metric)
		for _, m := range labelMatcher.FindAllStringSubmatch(s[2], -1) {
			values, known := metric[m[1]]
			if !known || values != nil && !slices.Contains(values, m[3]) {
				missing = append(missing, m[0])
			}
		}
	}
	for _, named := range slices.Concat(labelList.FindAllStringSubmatch(q.expr, -1), labelInText.FindAllStringSubmatch(q.text, -1)) {
		for label := range strings.SplitSeq(named[1], ", ") {
			if _, known := labels[label]; !known {
				missing = append(missing, label)
			}
		}
	}
	return missing
}

func readMonitoring(t *testing.T, name string) []byte {
	text, err := os.ReadFile(monitoringDir + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func alertQueries(t *testing.T) (queries []promQuery) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations map[string]string
			}
		}
	}
	if err := yaml.Unmarshal(readMonitoring(t, "alerts.yml"), &file); err != nil {
		t.Fatal(err)
	}
	cases := string(readMonitoring(t, "alerts_test.yml"))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, promQuery{rule.Expr, fmt.Sprint(rule.Annotations)})
			if !strings.Contains(cases, `"`+rule.Alert+`"`) {
				t.Errorf("no case makes %s fire", rule.Alert)
			}
		}
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []promQuery) {
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal(readMonitoring(t, "dashboard.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, variable := range dashboard.Templating.List {
		if m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil {
			queries = append(queries, promQuery{m[1], "{{" + m[2] + "}}"})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, promQuery{target.Expr, target.LegendFormat})
		}
	}
	return queries
}

func TestAlertsAndDashboardNameOnlyWhatANodeExports(t *testing.T) {
	t.Parallel()
	metrics := exportedBy(t, oneNode(t, harness.Workers(1), harness.DNS()))
	for file, queries := range map[string][]promQuery{"alerts": alertQueries(t), "dashboard": dashboardQueries(t)} {
		expect(t, file+" has queries", len(queries) > 0, true)
		for _, q := range queries {
			if missing := metrics.lacks(q); missing != nil {
				t.Errorf("%s: a node does not export %v, in %s", file, missing, q.expr)
			}
		}
	}
	for want, wrong := range map[string]promQuery{
		"requests_total": {expr: "sum(rate(requests_total[5m]))"},
		`blame="edge"`:   {expr: `lintel_master_up and lintel_requests_total{blame="edge"}`},
		`tier="disk"`:    {expr: `lintel_requests_total{tier="disk"}`},
		"tenant":         {expr: "sum by (job, tenant) (lintel_requests_total)"},
		"role":           {expr: "lintel_master_up", text: "{{ $labels.role }}"},
	} {
		expect(t, "missing from "+wrong.expr, strings.Join(metrics.lacks(wrong), " "), want)
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("there is no promtool")
	}
	if said, err := exec.Command("promtool", "test", "rules", monitoringDir+"alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}
