package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"lintel/e2e/harness"
)

// TestThePageOnRegions does what the page's commands would, so that it needs neither curl, jq nor dig.
func TestThePageOnRegions(t *testing.T) {
	t.Parallel()
	w := &walkthrough{t: t, nodes: map[string]*harness.Node{}, apps: map[string]*pageApp{}, files: map[string]string{}, hosts: map[string]string{}}
	for _, l := range readPage(t, "docs/regions.md").listings {
		switch l.language {
		case "sh":
			w.startNodes(l.commands())
		case "json":
			w.files["policy.json"] = l.text
		case "yaml":
			w.save(l)
		case "console":
			w.follow(l.commands())
		default:
			t.Fatalf("%s is in the language %q", l.place, l.language)
		}
	}
	expect(t, "the page's tenants", fmt.Sprint(slices.Sorted(maps.Keys(w.hosts))), "[bank clinic shop]")
	for _, n := range w.cluster {
		n.Kill() // a stop would wait out the TTL
	}
}

// walkthrough is the world that the page describes.
type walkthrough struct {
	t       *testing.T
	cluster []*harness.Node
	nodes   map[string]*harness.Node // by name, and by public address
	apps    map[string]*pageApp
	files   map[string]string
	hosts   map[string]string // by tenant
	traffic []*harness.Traffic
}

// pageApp is an origin, which drops every request while it is stopped.
type pageApp struct {
	url     string
	stopped atomic.Bool
}

func (w *walkthrough) app(name string) *pageApp {
	if w.apps[name] == nil {
		app := &pageApp{}
		server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			if app.stopped.Load() {
				panic(http.ErrAbortHandler)
			}
			reply.Header().Set("Test-Origin", name)
			_, _ = io.WriteString(reply, name)
		}))
		w.t.Cleanup(server.Close)
		app.url, w.apps[name] = server.URL, app
	}
	return w.apps[name]
}

func (w *walkthrough) node(nameOrAddress string) *harness.Node {
	if w.nodes[nameOrAddress] == nil {
		w.t.Fatalf("the page starts no node %q", nameOrAddress)
	}
	return w.nodes[nameOrAddress]
}

func (w *walkthrough) startNodes(commands []typedCommand) {
	for _, command := range commands {
		g := groupsOf(`lintel node --name (\S+) (.*) --public-ip (\S+) --dns :53 …`, command.text)
		if g == nil {
			w.t.Fatalf("cannot run %q", command.text)
		}
		flags := strings.Fields(g[2])
		if len(w.cluster) > 0 {
			flags = append(flags, "--join", w.cluster[0].Cluster)
		}
		n := harness.NewNode(w.t, g[1], harness.Workers(1), harness.Flags(flags...), harness.PublicIP(g[3]), harness.DNS())
		n.Restart()
		w.cluster, w.nodes[g[1]], w.nodes[g[3]] = append(w.cluster, n), n, n
	}
	setPolicy(w.t, w.cluster[0], `{"canary_bake": "200ms", "wave_bake": "200ms"}`)
}

// save keeps a file, with local origins for the page's.
func (w *walkthrough) save(l listing) {
	w.files[l.fileName()] = regexp.MustCompile(`http://[\w-]+`).ReplaceAllStringFunc(l.text, func(url string) string {
		return w.app(strings.TrimPrefix(url, "http://")).url
	})
}

// follow runs each command of a transcript, and compares what it prints. From a tenant's change to
// the transcript's end, it has visitors at every node, and none of their requests may fail.
func (w *walkthrough) follow(transcript []typedCommand) {
	for _, command := range transcript {
		w.t.Logf("%s$ %s", command.machine, command.text)
		w.run(command.machine, command.text, command.shown)
	}
	for _, traffic := range w.traffic {
		for n, tally := range traffic.Stop() {
			for answer, count := range tally {
				if answer.Status != http.StatusOK {
					w.t.Errorf("meanwhile %v answered %v, %d times", n, answer, count)
				}
			}
		}
	}
	w.traffic = nil
}

func (w *walkthrough) run(machine, command, want string) {
	if g := groupsOf(`systemctl (start|stop) app`, command); g != nil && w.apps[machine] != nil {
		w.apps[machine].stopped.Store(g[1] == "stop")
	} else if g := groupsOf(`curl -H 'Host: (\S+)' (\S+)`, command); g != nil {
		w.settlesOn(want, func() string { return w.visit(w.node(g[2]), g[1]) })
	} else if g := groupsOf(`dig \+short @\S+ (?:\+subnet=(\S+) )?(\S+)(?: \| sort)?`, command); g != nil {
		for _, n := range w.cluster {
			w.settlesOn(want, func() string { return w.dig(n, g[1], g[2]) })
		}
	} else if g := groupsOf(`curl -s localhost:7400(\S+) \| jq -c (\S+)`, command); g != nil {
		w.settlesOn(want, func() string { return w.selected(w.node(machine).Do(http.MethodGet, g[1], ""), g[2]) })
	} else if g := groupsOf(`curl -s -X (\w+) '?localhost:7400([^' ]+)'? (?:--data-binary @(\S+) )?(?:\| jq -c (\S+)|> /dev/null)`, command); g != nil {
		reply := w.call(w.node(machine), g[1], g[2], w.files[g[3]])
		expect(w.t, command, w.selected(reply, g[4]), want)
	} else {
		w.t.Fatalf("cannot run %q on %q", command, machine)
	}
}

// settlesOn waits until a command prints what is wanted several times in a row, which origins that take turns never do.
func (w *walkthrough) settlesOn(want string, command func() string) {
	const times = 4
	harness.Eventually(w.t, "it prints "+want, func() error {
		for range times {
			if got := command(); got != want {
				return fmt.Errorf("%q", got)
			}
		}
		return nil
	})
}

// visit allows no failure, even while an origin's death is news.
func (w *walkthrough) visit(n *harness.Node, host string) string {
	answer := n.Visit(host)
	if answer.Status != http.StatusOK {
		w.t.Fatalf("%v answers %v for %s", n, answer, host)
	}
	return answer.Origin
}

func (w *walkthrough) dig(n *harness.Node, subnet, name string) string {
	query := new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA).SetEdns0(dns.MinMsgSize, false)
	if subnet != "" {
		network, options := netip.MustParsePrefix(subnet), query.IsEdns0()
		options.Option = append(options.Option, &dns.EDNS0_SUBNET{
			Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: uint8(network.Bits()), Address: network.Addr().AsSlice(),
		})
	}
	reply, err := dns.Exchange(query, n.DNS)
	if err != nil {
		return err.Error()
	}
	var addresses []string
	for _, record := range reply.Answer {
		addresses = append(addresses, dns.Field(record, 1))
	}
	return strings.Join(slices.Sorted(slices.Values(addresses)), "\n")
}

func (w *walkthrough) call(n *harness.Node, method, path, body string) harness.Response {
	g := groupsOf(`/v1/tenants/(\w+).*`, path)
	if g != nil && w.hosts[g[1]] != "" {
		w.traffic = append(w.traffic, harness.StartTraffic(w.t, w.hosts[g[1]], w.cluster...))
	} else if g != nil {
		w.hosts[g[1]] = regexp.MustCompile(`hosts: \[(.*)\]`).FindStringSubmatch(body)[1]
	}
	reply := n.Do(method, path, body)
	if reply.Status >= http.StatusMultipleChoices {
		w.t.Fatal(reply)
	}
	return reply
}

// selected is what `jq -c .a.b` prints. With no filter it is empty.
func (w *walkthrough) selected(reply harness.Response, filter string) string {
	if filter == "" {
		return ""
	}
	for field := range strings.SplitSeq(filter[1:], ".") {
		value, present := harness.Decode[map[string]json.RawMessage](w.t, reply)[field]
		if !present {
			return "null"
		}
		reply.Body = string(value)
	}
	var compact bytes.Buffer
	mustWork(w.t, json.Compact(&compact, []byte(reply.Body)))
	return compact.String()
}
