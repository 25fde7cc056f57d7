// Package cli is the command line: its commands, flags and help. What each
// command does lives in the package that it calls.
package cli

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"lintel/node"
	"lintel/node/build"
	"lintel/node/demo"
	"lintel/node/roles"
)

// App returns the lintel command.
func App() *cli.App {
	commands := []*cli.Command{initCommand(), nodeCommand(), rotateSecretCommand(), stopCommand(), upgradeCommand(), introduceCommand(), leaveCommand(), recoverCommand(), demoCommand(), shardsCommand(), versionCommand()}
	for _, command := range commands {
		command.OnUsageError, command.Before = usageError, refuseArguments
		command.HideHelpCommand = true
	}
	return &cli.App{
		Name:         "lintel",
		Usage:        "a multi-tenant edge that stops a bad change at the canary",
		Version:      build.Version(),
		Commands:     append(append(commands, doctorCommand(), backupCommand(), restoreCommand(), signCommand(), actionCommand(), drillCommand(), sweeperCommand()), roles.Commands()...),
		OnUsageError: usageError,
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("there is no command %q; `lintel help` lists them", c.Args().First())
			}
			return cli.ShowAppHelp(c)
		},
	}
}

// usageError is one line, where the library would print the whole help.
func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see `%s --help`", err, c.Command.HelpName)
}

// refuseArguments matters because the flags after a stray word would be ignored.
func refuseArguments(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().First()), true)
	}
	return nil
}

// untilStopped ends on Ctrl-C, SIGTERM, or the loss of the terminal.
func untilStopped(c *cli.Context) (context.Context, func()) {
	signal.Ignore(syscall.SIGPIPE)      // whoever reads the log may go first
	if signal.Ignored(syscall.SIGHUP) { // by nohup
		return signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	}
	return signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

func stopCommand() *cli.Command {
	return &cli.Command{
		Name:      "stop",
		Usage:     "drain and end all the processes of a node",
		UsageText: "lintel stop --data-dir n1",
		Flags:     []cli.Flag{dataDirFlag()},
		Action: func(c *cli.Context) error {
			switch found, err := node.Stop(c.Context, c.String("data-dir")); {
			case err != nil:
				return err
			case found:
				fmt.Fprintln(c.App.Writer, "stopped the node in", c.String("data-dir"))
			default:
				fmt.Fprintln(c.App.Writer, "no node was running in", c.String("data-dir"))
			}
			return nil
		},
	}
}

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "run three nodes, an origin and a tenant until Ctrl-C",
		UsageText: "lintel demo",
		Action: func(c *cli.Context) error {
			ctx, release := untilStopped(c)
			defer release()
			return demo.Run(ctx, c.App.Writer)
		},
	}
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:      "version",
		Usage:     "print the version",
		UsageText: "lintel version",
		Action: func(c *cli.Context) error {
			_, err := fmt.Fprintln(c.App.Writer, "lintel", build.Version())
			return err
		},
	}
}
