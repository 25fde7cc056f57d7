package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"lintel/node/cli/screen"
	"lintel/node/drill"
	"lintel/node/fleet"
)

func drillCommand() *cli.Command {
	return &cli.Command{
		Name:      "drill",
		Usage:     "rehearse an outage on a throw-away cluster",
		UsageText: "lintel drill late-crash",
		Action: func(c *cli.Context) error {
			ctx, release := untilStopped(c)
			defer release()
			s := screen.New(c.App.Writer)
			d, found := drill.Named(c.Args().First())
			if !found {
				drill.PrintList(s)
				return nil
			}
			d.Print(s)
			outcome := d.Rehearse(ctx, drill.Options{Narrate: func(m drill.Moment) { m.Print(s) }})
			if outcome.Print(s); !outcome.Passed {
				return fmt.Errorf("%s failed", d.Name)
			}
			return nil
		},
	}
}

func sweeperCommand() *cli.Command {
	return &cli.Command{Name: fleet.SweeperCommand, Hidden: true, Action: func(*cli.Context) error { return fleet.Sweep(os.Stdin, os.Stdout) }}
}
