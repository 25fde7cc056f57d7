package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant"
	"lintel/node/cli/screen"
	"lintel/node/runner/engine"
	"lintel/node/taster"
	"lintel/proxy/action"
	"lintel/proxy/action/script"
	"lintel/proxy/exchange"
	"lintel/proxy/origin"
	"lintel/proxy/rules"
)

// headerFlag is repeated, and unlike the library's lists it leaves commas alone.
type headerFlag struct{ fields exchange.Header }

func (h *headerFlag) String() string { return "" }

func (h *headerFlag) Set(line string) error {
	name, value, ok := strings.Cut(line, ":")
	if !ok || !httpguts.ValidHeaderFieldName(name) {
		return errors.New(`write it as "Name: value"`)
	}
	if strings.EqualFold(name, "Host") {
		return errors.New("give the host in --url")
	}
	h.fields.Add([]byte(name), rules.SafeHeaderValue(value))
	return nil
}

func actionCommand() *cli.Command {
	var header headerFlag
	test := &cli.Command{
		Name:      "test",
		Usage:     "run a script on a sample event, and print its logs and what it did",
		UsageText: "lintel action test --url 'https://shop.example.com/a?b=c' --header 'Cookie: arm=b' action.js",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "method", Value: http.MethodGet, Usage: "the request's `METHOD`"},
			&cli.StringFlag{Name: "url", Value: "https://example.com/", Usage: "its `URL`, or its path"},
			&cli.GenericFlag{Name: "header", Aliases: []string{"H"}, Value: &header, Usage: "one of its headers, as `'NAME: VALUE'`; may be repeated"},
			&cli.StringFlag{Name: "hook", Value: "request", Usage: "`POINT` of the call: request (0) or response (3)"},
			&cli.StringFlag{Name: "event", Usage: "`FILE` of JSON that is laid over the sample event"},
			&cli.DurationFlag{Name: "timeout", Value: script.DefaultTimeout, Usage: "CPU `TIME` that the call may take"},
			&cli.StringFlag{Name: "memory", Value: tenant.Size(script.DefaultMemory).String(), Usage: "`SIZE` of its heap"},
		},
		ArgsUsage: "FILE",
		Action:    func(c *cli.Context) error { return testAction(c, header.fields) },
	}
	return &cli.Command{
		Name: "action", Usage: "try an edge action", UsageText: "lintel action test action.js",
		Subcommands: []*cli.Command{test}, Before: takes(0, 0),
	}
}

func testAction(c *cli.Context, header exchange.Header) error {
	if c.NArg() != 1 {
		return usageError(c, errors.New("give one file of JavaScript"), true)
	}
	memory, err := parseSize(c.String("memory"))
	if err != nil {
		return fmt.Errorf("--memory: %w", err)
	}
	if memory < script.MinMemory || memory > script.MaxMemory {
		return fmt.Errorf("--memory must be from %s to %s", tenant.Size(script.MinMemory), tenant.Size(script.MaxMemory))
	}
	timeout := c.Duration("timeout")
	if timeout < time.Millisecond || timeout > script.MaxTimeout {
		return fmt.Errorf("--timeout must be from %s to %s", time.Millisecond, script.MaxTimeout)
	}
	event, err := sampleEvent(c, header)
	if err != nil {
		return err
	}
	file := c.Args().First()
	source, err := readText(file, script.MaxSource)
	if err != nil {
		return err
	}
	if err := taster.CheckScript(string(source)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	result, err := runOnce(&script.Script{Source: string(source), Timeout: timeout, Memory: int(memory)}, event)
	for _, line := range result.Logs {
		fmt.Fprintln(c.App.Writer, "log:", screen.Safe(line))
	}
	if err == nil {
		err = printOutcome(c.App.Writer, event, result)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", file, screen.Safe(err.Error()))
	}
	return nil
}

func readText(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(tenant.NewTextReader(file), limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", path, limit)
	}
	return text, err
}

func sampleEvent(c *cli.Context, header exchange.Header) (*action.Event, error) {
	hook, known := map[string]action.Hook{
		"request": action.AtRequest, "0": action.AtRequest, "response": action.AtResponse, "3": action.AtResponse,
	}[c.String("hook")]
	if !known {
		return nil, fmt.Errorf("--hook is %q; it must be request or response", c.String("hook"))
	}
	site, target, _, err := splitURL(c.String("url"))
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	u, err := url.Parse(cmp.Or(site, "https://example.com"))
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	x := &exchange.Exchange{
		Request:  exchange.Request{Method: []byte(c.String("method")), Target: []byte(target), Authority: []byte(u.Host), Version: "1.1", Header: header, Length: exchange.UnknownLength},
		Response: exchange.Response{Status: http.StatusOK, Header: exchange.Header{{Name: []byte("Content-Type"), Value: []byte("text/html")}}, Length: exchange.UnknownLength},
		ID:       []byte("sample"), Peer: netip.MustParseAddr("192.0.2.1"), TLS: u.Scheme == "https",
	}
	var facts rules.Facts
	facts.Begin(x, rules.Client{Host: []byte(u.Hostname()), Target: x.Request.Target, Socket: x.Peer, Port: map[string]int{"http": 80, "https": 443}[u.Scheme]})
	origins := []origin.Candidate{
		{Index: 0, Name: "a.origin.example", Weight: 50, Priority: 1, Healthy: true},
		{Index: 1, Name: "b.origin.example", Weight: 50, Priority: 1, Healthy: true},
	}
	event := action.NewEvent(hook, x, origins, action.UsualOrigin, action.Context(facts.Variables(), x.Request.Target, time.Now()))
	if path := c.String("event"); path != "" {
		if err := overlay(event, path); err != nil {
			return nil, fmt.Errorf("--event: %w", err)
		}
	}
	return event, nil
}

func overlay(event *action.Event, path string) error {
	text, err := readText(path, script.MaxEvent)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, event); err != nil {
		return err
	}
	switch event.HookPoint {
	case action.AtRequest:
	case action.AtResponse:
		event.Response.Code = cmp.Or(event.Response.Code, http.StatusOK)
	default:
		return fmt.Errorf("hook_point is %d; it must be 0 or 3", event.HookPoint)
	}
	return nil
}

// runOnce leaves behind a script that cannot be interrupted, which then ends with the process.
func runOnce(s *script.Script, event *action.Event) (script.Result, error) {
	type ending struct {
		result script.Result
		err    error
	}
	ended := make(chan ending, 1)
	end := func(e ending) {
		select {
		case ended <- e:
		default:
		}
	}
	go func() {
		e := engine.Engine{Stuck: func(time.Duration) { end(ending{err: script.ErrTimeout}) }}
		result, err := e.Run(s, event.JSON())
		end(ending{result, err})
	}()
	e := <-ended
	return e.result, e.err
}

func printOutcome(w io.Writer, event *action.Event, result script.Result) error {
	changes, err := event.Read(result.Event)
	if err != nil {
		return err
	}
	for _, note := range changes.Notes {
		fmt.Fprintln(w, "ignored:", note)
	}
	x := event.Exchange()
	if event.HookPoint == action.AtResponse || changes.Status != 0 {
		changes.EditResponse(&x.Response)
		printHead(w, fmt.Sprintf("The client gets %d %s", x.Response.Status, http.StatusText(x.Response.Status)), x.Response.Header)
		if x.Response.Body != nil {
			fmt.Fprintf(w, "The body is %q\n", changes.Body)
		}
	} else if err := printRequest(w, event, changes, x); err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, "It took", result.CPU.Round(time.Microsecond), "of CPU time")
	return err
}

func printRequest(w io.Writer, event *action.Event, changes *action.Changes, x *exchange.Exchange) error {
	if changes.EditRequest(x); x.Failure != nil {
		return fmt.Errorf("the client gets %d: %s", x.Failure.Status, x.Failure.Detail)
	}
	to := "The usual origin"
	for _, o := range event.OriginData {
		if o.ID == changes.Origin {
			to = "The origin " + o.Name
		}
	}
	printHead(w, fmt.Sprintf("%s gets %s %s", to, x.Request.Method, x.Request.Target), x.Request.Header)
	if changes.EditResponseHeader(&x.Response.Header); len(x.Response.Header) > 0 {
		printHead(w, "Its response gains", x.Response.Header)
	}
	return nil
}

func printHead(w io.Writer, title string, header exchange.Header) {
	fmt.Fprintln(w, screen.Safe(title))
	for _, f := range header {
		fmt.Fprintf(w, "  %s\n", screen.Safe(string(f.Name)+": "+string(f.Value)))
	}
}
