package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/node/cli/screen"
	"lintel/node/client"
	"lintel/node/posture"
	"lintel/pipeline"
)

const maxPostureSize = 4 << 20

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "say whether the cluster would survive a loss, and what to mend",
		UsageText:   "lintel doctor --admin 127.0.0.1:7400\nlintel doctor --goal zone --json",
		Description: "It changes nothing. It exits with 0 if the goal is met, with 1 if it is not or that could not be evaluated, and with 2 if it could not ask.",
		Flags: append(client.Flags(),
			&cli.StringFlag{Name: "goal", Usage: "judge by the loss of a node, a zone or a region: the `GOAL`", DefaultText: "the policy's"},
			&cli.BoolFlag{Name: "json", Usage: "print the API's answer"},
		),
		OnUsageError: func(c *cli.Context, err error, _ bool) error { return unasked{usageError(c, err, true)} },
		Action:       doctor,
	}
}

func doctor(c *cli.Context) error {
	report, text, err := askForPosture(c)
	if err != nil {
		return unasked{err}
	}
	if !c.Bool("json") {
		text = []byte(postureScreen(report))
	}
	if _, err := c.App.Writer.Write(text); err != nil {
		return unasked{err}
	}
	if report.Status != posture.Met {
		return fmt.Errorf("the goal is %s", spell(report.Status))
	}
	return nil
}

func askForPosture(c *cli.Context) (report posture.Report, text []byte, err error) {
	if err := takes(0, 0)(c); err != nil {
		return report, nil, err
	}
	path := "/v1/posture"
	if c.IsSet("goal") {
		if err := pipeline.Goal(c.String("goal")).Check(); err != nil {
			return report, nil, fmt.Errorf("--goal %w", err)
		}
		path += "?goal=" + c.String("goal")
	}
	api, err := client.From(c)
	if err != nil {
		return report, nil, err
	}
	ctx, cancel := context.WithTimeout(c.Context, callTimeout)
	defer cancel()
	response, err := api.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return report, nil, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(io.LimitReader(response.Body, maxPostureSize)); err != nil {
		return report, nil, fmt.Errorf("cannot read the answer to GET %s: %w", path, err)
	}
	if json.Unmarshal(text, &report) != nil || report.Status == "" || len(report.Parts) == 0 {
		return report, nil, fmt.Errorf("the answer to GET %s is no posture; is --admin a node's admin address?", path)
	}
	return report, text, nil
}

func spell(status posture.Status) string { return strings.ReplaceAll(string(status), "_", " ") }

// postureScreen wraps nothing, so that each command can be copied whole.
func postureScreen(report posture.Report) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("Goal: survive the loss of a %s. It is %s.", report.Goal, spell(report.Status))
	if report.Stale {
		line("This node cannot reach a leader, so what it knows may be stale.")
	}
	for i, part := range report.Parts {
		if i == 0 || part.Required != report.Parts[i-1].Required {
			line("")
			if part.Required {
				line("Required")
			} else {
				line("Advice")
			}
		}
		line("  %-13s  %-12s  %s", spell(part.Status), part.Name, screen.Safe(part.Found)) // it may hold an authority's words
		if part.Fix != "" {
			line("      fix:  %s", part.Fix)
			line("      cost: %s", part.Cost)
		}
		for _, command := range part.Commands {
			line("      run:  %s", screen.Safe(command))
		}
	}
	return text.String()
}
