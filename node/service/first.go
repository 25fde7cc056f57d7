package service

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// restartPause parts two starts of a node that keeps failing.
	restartPause = time.Second
	// signalled plus the signal's number is how a shell reports a death by it.
	signalled = 128
)

// IsFirst reports whether this is process 1, which inherits every orphan, and whose end kills all the others.
func IsFirst() bool { return os.Getpid() == 1 }

// first is process 1, with the node as its child.
type first struct {
	log      *slog.Logger
	node     int // its pid, or 0 while there is none
	code     int // that the last one ended with
	stopping bool
}

// RunAsFirst runs this command line again as a child, passes signals on to it, and reaps the orphans.
// A node that ends and leaves processes serving is started again. If the signal to stop finds no node,
// or the node does not live to carry it out, sweep is to end them. It returns the last node's exit code.
func RunAsFirst(sweep func() error, log *slog.Logger) (code int, err error) {
	deaths, signals := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(deaths, syscall.SIGCHLD)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR2)
	signal.Ignore(syscall.SIGPIPE)

	f := &first{log: log}
	if err := f.start(); err != nil {
		return 0, err
	}
	var again <-chan time.Time
	for {
		select {
		case received := <-signals:
			f.pass(received.(syscall.Signal))
		case <-again:
			again = nil
			if err := f.start(); err != nil {
				log.Error("traffic is still served", "error", err)
			}
		case <-deaths:
		}
		switch anyLeft := f.reap(); {
		case !anyLeft:
			return f.code, nil
		case f.node != 0:
		case f.stopping:
			return 0, sweep()
		case again == nil:
			log.Warn("`lintel node` has ended and its workers serve on, so it is started again", "exit_code", f.code)
			again = time.After(restartPause)
		}
	}
}

func (f *first) start() error {
	program, err := os.Executable()
	if err == nil {
		f.node, err = syscall.ForkExec(program, os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	}
	if err != nil {
		return fmt.Errorf("cannot start `lintel node` under process 1: %w", err)
	}
	return nil
}

func (f *first) pass(received syscall.Signal) {
	f.stopping = f.stopping || received != syscall.SIGUSR2
	if f.node != 0 {
		_ = syscall.Kill(f.node, received) // the pid is still its own, since only reap frees it
	}
}

// reap collects the dead, and reports whether any child lives.
func (f *first) reap() (anyLeft bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return err == nil
		case pid == f.node && status.Signaled():
			f.node, f.code = 0, signalled+int(status.Signal())
		case pid == f.node:
			f.node, f.code = 0, status.ExitStatus()
		}
	}
}
