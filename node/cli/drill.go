package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/client"
	"lintel/node/drill"
	"lintel/node/fleet"
)

// recordTimeout bounds each call that --record makes.
const recordTimeout = 30 * time.Second

func drillCommand() *cli.Command {
	return &cli.Command{
		Name: "drill", ArgsUsage: "[DRILL...]",
		Usage:     "rehearse outages on a throw-away cluster, and measure what visitors see",
		UsageText: "lintel drill\nlintel drill late-crash\nlintel drill --all --from edge.backup --identity KEYFILE --report drills.html",
		Description: "With no name, it lists the drills. Each starts real nodes on free loopback ports, breaks them under traffic, and removes them.\n" +
			"It exits with 0 if all passed, and with 1 if not. Only --record talks to the cluster at --admin.",
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "run every drill, and go on after a failure"},
			&cli.BoolFlag{Name: "json", Usage: "print the outcomes as JSON, and narrate on stderr"},
			&cli.StringFlag{Name: "report", Usage: "also write an HTML page with timelines to this `FILE`"},
			&cli.StringFlag{Name: "from", Usage: "add the tenants of this `BACKUP`, with local origins in the place of theirs"},
		}, backupKeyFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "record", Usage: "tell your own cluster of the outcome, which counts in its posture"},
		}, client.Flags()),
		Action: runDrills,
	}
}

func sweeperCommand() *cli.Command {
	return &cli.Command{Name: fleet.SweeperCommand, Hidden: true, Action: func(*cli.Context) error { return fleet.Sweep(os.Stdin, os.Stdout) }}
}

// runDrills finds what is wrong with its flags before it spends minutes on drills.
func runDrills(c *cli.Context) error {
	drills, err := chooseDrills(c)
	if err != nil {
		return err
	}
	out := screen.New(c.App.Writer)
	if len(drills) == 0 {
		return listDrills(c, out)
	}
	from, err := drillBackup(c)
	if err != nil {
		return err
	}
	cluster, err := drillRecorder(c)
	if err != nil {
		return err
	}
	var page *os.File
	if c.IsSet("report") {
		if page, err = createReport(c.String("report"), c.String("from")); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}

	ctx, release := untilStopped(c)
	defer release()
	narration := out
	if c.Bool("json") {
		narration = screen.New(c.App.ErrWriter)
	}
	report := drill.Perform(ctx, narration, drills, from)
	if c.Bool("json") {
		err = out.JSON(report)
	}
	if page != nil {
		if failure := errors.Join(report.WriteHTML(page), page.Close()); failure != nil {
			return fmt.Errorf("--report: %w", failure)
		}
		narration.Linef("The report is in %s", page.Name())
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if cluster != nil {
		if err := recordDrills(ctx, cluster, report); err != nil {
			return fmt.Errorf("--record: %w", err)
		}
		narration.Linef("The cluster has recorded it.")
	}
	if !report.Passed {
		return fmt.Errorf("%s failed", strings.Join(report.Failed(), ", "))
	}
	return err
}

func drillNames() (names []string) {
	for _, d := range drill.All() {
		names = append(names, d.Name)
	}
	return names
}

func chooseDrills(c *cli.Context) (drills []drill.Drill, err error) {
	for _, name := range c.Args().Slice() {
		d, found := drill.Named(name)
		if !found {
			return nil, fmt.Errorf("there is no drill %q%s; `lintel drill` lists them", name, suggest(name, drillNames()))
		}
		drills = append(drills, d)
	}
	switch {
	case c.Bool("all") && len(drills) > 0:
		return nil, usageError(c, errors.New("name drills or give --all, but not both"), true)
	case c.Bool("all"):
		return drill.All(), nil
	}
	return drills, nil
}

func listDrills(c *cli.Context, out *screen.Screen) error {
	for _, flag := range []string{"report", "from", "record"} {
		if c.IsSet(flag) {
			return usageError(c, fmt.Errorf("--%s needs the name of a drill, or --all", flag), true)
		}
	}
	if c.Bool("json") {
		return out.JSON(struct {
			Drills []drill.Drill `json:"drills"`
		}{drill.All()})
	}
	drill.PrintList(out)
	return out.Err()
}

// drillBackup returns nil without --from.
func drillBackup(c *cli.Context) (*drill.Backup, error) {
	if !c.IsSet("from") {
		return nil, nil
	}
	keys, err := backupKeys(c)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(c.String("from"))
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	defer file.Close()
	source, err := keys.Open(file)
	if err != nil {
		return nil, unreadableBackup(file, err)
	}
	taken, err := drill.ReadBackup(source)
	if err != nil {
		return nil, unreadableBackup(file, err)
	}
	return taken, nil
}

// createReport replaces an earlier report, but never the backup.
func createReport(path, backupPath string) (*os.File, error) {
	existing, err := os.Stat(path)
	if kept, failure := os.Stat(backupPath); err == nil && failure == nil && os.SameFile(existing, kept) {
		return nil, fmt.Errorf("%s is the backup", path)
	}
	return os.Create(path)
}

// drillRecorder returns the user's own cluster once that has answered, or nil without --record.
func drillRecorder(c *cli.Context) (*client.Client, error) {
	if !c.Bool("record") {
		return nil, nil
	}
	cluster, err := client.From(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.Context, recordTimeout)
	defer cancel()
	if _, err := client.Get[api.Cluster](ctx, cluster, "/v1/cluster"); err != nil {
		return nil, fmt.Errorf("--record: %w", err)
	}
	return cluster, nil
}

// recordDrills makes one record. The posture goes by the last, so a pass must not follow a failure.
func recordDrills(ctx context.Context, cluster *client.Client, report drill.Report) error {
	record := api.DrillRequest{Name: "lintel drill " + report.Drills[0].Name, Passed: &report.Passed}
	if more := len(report.Drills) - 1; more > 0 {
		record.Name += fmt.Sprintf(" and %d more", more)
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	_, err := client.SendJSON[api.Drill](ctx, cluster, http.MethodPost, "/v1/drills", record)
	return err
}
