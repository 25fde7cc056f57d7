// Package cli is the command line: its commands, flags, help and exit codes. What a command does to a
// node lives in the package that it calls, and a cluster is reached through the admin API alone. The
// packages below this one read files, follow rollouts and lay out screens.
//
// An App is for one run. A command that fails returns an error, which Run prints and gives a code.
package cli

import (
	"context"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"lintel/node"
	"lintel/node/build"
	"lintel/node/cli/screen"
	"lintel/node/demo"
	"lintel/node/roles"
)

// Run runs a command line, without the program's name, and returns its exit code.
func Run(words []string, in io.Reader, out, errOut io.Writer) int {
	app := App()
	app.Reader, app.Writer, app.ErrWriter = in, out, errOut
	if err := app.Run(append([]string{app.Name}, arrange(app, words)...)); err != nil {
		complain(screen.New(errOut), err)
		return ExitCode(err)
	}
	return 0
}

// App returns the lintel command. It takes flags before arguments only, which Run sees to.
func App() *cli.App {
	return &cli.App{
		Name:     "lintel",
		HelpName: "lintel",
		Usage:    "a multi-tenant edge that stops a bad change at the canary",
		Version:  build.Version(),
		Commands: slices.Concat(
			category("Change", applyCommand(), planCommand(), validateCommand(), deleteCommand(), rollbackCommand(), purgeCommand()),
			category("Look", statusCommand(), getCommand(), rolloutsCommand(), eventsCommand(), explainCommand(), doctorCommand()),
			category("Run nodes", bare(demoCommand()), bare(initCommand()), bare(nodeCommand()), bare(stopCommand()), bare(upgradeCommand()), bare(leaveCommand()), bare(recoverCommand())),
			category("Look after a cluster", nodesCommand(), policyCommand(), tokenCommand(), bare(rotateSecretCommand()), backupCommand(), restoreCommand(), drillCommand()),
			category("Tools", schemaCommand(), actionCommand(), signCommand(), bare(shardsCommand()), completionCommand(), bare(versionCommand())),
			[]*cli.Command{bare(introduceCommand()), sweeperCommand(), completeCommand()},
			roles.Commands(),
		),
		CustomAppHelpTemplate: appHelp,
		OnUsageError:          usageError,
		Action: func(c *cli.Context) error {
			if word := c.Args().First(); c.Args().Present() {
				return fmt.Errorf("there is no command %q%s; `lintel help` lists them", word, suggest(word, commandNames(c.App.Commands)))
			}
			return cli.ShowAppHelp(c)
		},
	}
}

// category puts commands under a heading of the help, and gives them and theirs the manners that all share.
func category(title string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category, command.CustomHelpTemplate, command.HideHelpCommand = title, commandHelp, true
		if command.OnUsageError == nil {
			command.OnUsageError = usageError
		}
		for _, flag := range command.Flags {
			if toggle, ok := flag.(*cli.BoolFlag); ok && !toggle.Value {
				toggle.DisableDefaultText = true
			}
		}
		category(title, command.Subcommands...)
	}
	return commands
}

// bare has a command refuse arguments.
func bare(command *cli.Command) *cli.Command {
	command.Before = takes(0, 0)
	return command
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
		Flags:     []cli.Flag{dataDirFlag(), &cli.BoolFlag{Name: "orphans", Usage: "end only what a node that has gone left serving"}},
		Action: func(c *cli.Context) error {
			stop, nothing := node.Stop, "no node was running in"
			if c.Bool("orphans") {
				stop, nothing = node.StopOrphans, "no orphans were running in"
			}
			switch found, err := stop(c.Context, c.String("data-dir")); {
			case err != nil:
				return err
			case found:
				fmt.Fprintln(c.App.Writer, "stopped the node in", c.String("data-dir"))
			default:
				fmt.Fprintln(c.App.Writer, nothing, c.String("data-dir"))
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
		Flags:     []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			if c.Bool("json") {
				return screen.New(c.App.Writer).JSON(map[string]string{"version": build.Version()})
			}
			_, err := fmt.Fprintln(c.App.Writer, "lintel", build.Version())
			return err
		},
	}
}
