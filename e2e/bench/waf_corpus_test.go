//go:build bench && linux

package bench

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	ruletests "github.com/corazawaf/coraza-coreruleset/v4/tests"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/types"
	"github.com/goccy/go-yaml"

	"lintel/proxy/exchange"
)

const wafClient = "192.0.2.1"

// wafRequest is the input of one of the rule set's tests.
type wafRequest struct {
	name                       string
	Method, URI, Version, Data string
	Headers                    yaml.MapSlice
	Encoded                    string `yaml:"encoded_request"`
	Complete                   *bool  `yaml:"autocomplete_headers"`

	fields [][2]string
}

// readCorpus returns the request tests in the rule set's module. It leaves out those that are given as raw
// bytes, or whose version, host or framing Lintel's HTTP parser would refuse or normalise first.
func readCorpus(t *testing.T) (corpus []*wafRequest, leftOut int) {
	files, _ := fs.Glob(ruletests.FS, "REQUEST-*/*.yaml") // fails only on a bad pattern
	for _, name := range files {
		var file struct {
			Tests []struct {
				ID     int `yaml:"test_id"`
				Stages []struct{ Input *wafRequest }
			}
		}
		text, err := fs.ReadFile(ruletests.FS, name)
		if err == nil {
			err = yaml.UnmarshalWithOptions(text, &file, yaml.AllowDuplicateMapKey())
		}
		if err != nil {
			t.Fatal(name, err)
		}
		for _, test := range file.Tests {
			for _, stage := range test.Stages {
				if stage.Input.name = fmt.Sprint(name, " ", test.ID); stage.Input.complete() {
					corpus = append(corpus, stage.Input)
				} else {
					leftOut++
				}
			}
		}
	}
	if len(corpus) < 4000 {
		t.Fatalf("found only %d tests", len(corpus))
	}
	return corpus, leftOut
}

// complete fills in what the tests leave to their runner, and reports whether the request is well framed.
func (r *wafRequest) complete() bool {
	for value, usual := range map[*string]string{&r.Method: "GET", &r.URI: "/", &r.Version: "HTTP/1.1"} {
		if *value == "" {
			*value = usual
		}
	}
	known := map[string]string{}
	add := func(name, value string) {
		r.fields, known[strings.ToLower(name)] = append(r.fields, [2]string{name, value}), value
	}
	for _, h := range r.Headers {
		if name := fmt.Sprint(h.Key); !strings.EqualFold(name, "Connection") { // which goes no further than a proxy
			add(name, fmt.Sprint(h.Value))
		}
	}
	length := strconv.Itoa(len(r.Data))
	if r.Complete == nil || *r.Complete {
		if _, ok := known["content-type"]; !ok && r.Data != "" {
			add("Content-Type", "application/x-www-form-urlencoded")
		}
		if strings.HasPrefix(known["content-type"], "multipart/") && !strings.Contains(r.Data, "\r") {
			r.Data = strings.ReplaceAll(r.Data, "\n", "\r\n")
			length = strconv.Itoa(len(r.Data))
		}
		if _, ok := known["content-length"]; !ok && (r.Data != "" || r.Method == http.MethodPost) {
			add("Content-Length", length)
		}
	}
	stated, hasLength := known["content-length"]
	_, hasHost := known["host"]
	return r.Encoded == "" && hasHost && (r.Version == "HTTP/1.1" || r.Version == "HTTP/1.0") &&
		known["transfer-encoding"] == "" && (stated == length || !hasLength && r.Data == "")
}

func (r *wafRequest) exchange() *exchange.Exchange {
	x := &exchange.Exchange{Peer: netip.MustParseAddr(wafClient)}
	x.Request = exchange.Request{
		Method: []byte(r.Method), Target: []byte(r.URI), Version: strings.TrimPrefix(r.Version, "HTTP/"), Length: exchange.UnknownLength,
	}
	for _, f := range r.fields {
		switch strings.ToLower(f[0]) {
		case "host":
			x.Request.Authority = []byte(f[1])
		case "content-length":
			x.Request.Length = int64(len(r.Data))
		default:
			x.Request.Header.Add([]byte(f[0]), []byte(f[1]))
		}
	}
	if r.Data != "" {
		x.Request.Body = &exchange.BytesBody{Rest: []byte(r.Data)}
	}
	return x
}

// newBareCoraza is Coraza as its module recommends, with the whole rule set, and blocking. It has Lintel's
// methods, and the rule for malformed targets that Coraza recommends but the rule set's module still lacks.
func newBareCoraza(t *testing.T, paranoia int) coraza.WAF {
	waf, err := coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDirectives(fmt.Sprintf(`
Include @coraza.conf-recommended
Include @crs-setup.conf.example
SecRuleEngine On
SecAuditEngine Off
SecAction "id:1,phase:1,pass,nolog,setvar:tx.blocking_paranoia_level=%d"
SecAction "id:2,phase:1,pass,nolog,setvar:'tx.allowed_methods=GET HEAD POST OPTIONS PUT PATCH DELETE'"
SecRule URI_PARSE_ERROR "@eq 1" "id:200009,phase:1,deny,severity:2"
Include @owasp_crs/*.conf`, paranoia)))
	if err != nil {
		t.Fatal(err)
	}
	return waf
}

// askBare runs the request phases only, and returns the rules that objected.
func (r *wafRequest) askBare(t *testing.T, waf coraza.WAF) (block bool, rules []int) {
	tx := waf.NewTransaction()
	defer tx.Close()
	tx.ProcessConnection(wafClient, 0, "", 0)
	tx.ProcessURI(r.URI, r.Method, r.Version)
	for _, f := range r.fields {
		tx.AddRequestHeader(f[0], f[1])
	}
	if tx.ProcessRequestHeaders() == nil {
		if _, _, err := tx.WriteRequestBody([]byte(r.Data)); err != nil {
			t.Fatal(err)
		}
		if _, err := tx.ProcessRequestBody(); err != nil {
			t.Fatal(err)
		}
	}
	for _, m := range tx.MatchedRules() {
		if m.Rule().Severity() != types.RuleSeverityUnset || m.Rule().ID() == 200003 { // the one that states none
			rules = append(rules, m.Rule().ID())
		}
	}
	return tx.IsInterrupted(), rules
}
