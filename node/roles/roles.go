// Package roles is the hidden sub-commands by which the binary starts itself again as a master, a
// taster, an ingress, a worker or a runner.
//
// Each is the whole life of its process. It logs to the stderr that it inherited, says nothing while
// all is well, and exits with status 1 if it cannot go on.
package roles

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/cache/fault"
	"lintel/node/child"
	"lintel/node/ingress"
	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/node/runner"
	"lintel/node/self"
	"lintel/node/taster"
	"lintel/node/worker"
)

// Commands returns the sub-commands. Package master writes their command lines.
func Commands() []*cli.Command {
	return []*cli.Command{
		role(rundir.Master, runMaster, text("settings")),
		role(rundir.Taster, runTaster, &cli.BoolFlag{Name: "allow-faults"}),
		role(rundir.Runner, runRunner, &cli.IntFlag{Name: "index", Required: true}),
		role(rundir.Ingress, asChild(ingress.Run), text("settings")),
		role(rundir.Worker, asChild(worker.Run), text("settings"), &cli.IntFlag{Name: "index", Required: true}),
		role(rundir.Quarantine, asChild(worker.Run), text("settings"), &cli.IntFlag{Name: "index", Required: true}),
	}
}

func text(name string) cli.Flag { return &cli.StringFlag{Name: name, Required: true} }

type body func(*cli.Context, *slog.Logger) error

func role(name string, run body, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name:   name,
		Hidden: true,
		Flags:  append(flags, text("data-dir")),
		Action: func(c *cli.Context) error {
			self.Begin()
			go self.ShedWhenIdle(c.Context)
			log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("process", name)
			if c.IsSet("index") {
				log = log.With("index", c.Int("index"))
			}
			switch err := run(c, log); {
			case err == nil, errors.Is(err, child.ErrNotNeeded):
				return nil
			case errors.Is(err, rundir.ErrTaken): // whoever started it adopts the other one
				return nil
			case !errors.Is(err, master.ErrReported):
				log.Error("cannot go on", "error", err)
			}
			return cli.Exit("", 1)
		},
	}
}

func runMaster(c *cli.Context, log *slog.Logger) error {
	config, err := master.ParseConfig(c.String("data-dir"), c.String("settings"))
	if err != nil {
		return err
	}
	go self.KeepHeadroom(c.Context)
	return master.Run(config, os.Stdout, log)
}

func asChild(run func(child.Config) error) body {
	return func(c *cli.Context, log *slog.Logger) error {
		config, err := master.ParseConfig(c.String("data-dir"), c.String("settings"))
		if err != nil {
			return err
		}
		return run(config.Child(rundir.Seat{Role: c.Command.Name, Index: c.Int("index")}, log))
	}
}

func runRunner(c *cli.Context, _ *slog.Logger) error {
	return runner.Run(rundir.Of(c.String("data-dir")), c.Int("index"))
}

// runTaster ends when its master closes stdin, or dies.
func runTaster(c *cli.Context, _ *slog.Logger) error {
	runtime.GOMAXPROCS(1) // it does one thing at a time, and waking a second thread for each rehearsal only costs
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	done := make(chan error, 2)
	go func() { done <- taster.Run(os.Stdin, os.Stdout, fault.Injector{Allowed: c.Bool("allow-faults")}) }()
	go func() {
		<-signals
		time.Sleep(master.SignalSpread) // or a master that is about to stop would replace it
		done <- nil
	}()
	if err := <-done; !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}
