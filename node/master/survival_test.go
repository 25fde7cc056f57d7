package master_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lintel/node/master"
	"lintel/node/rundir"
)

func TestEachRoleIsKilledInTurnUnderTraffic(t *testing.T) {
	s := newSite(t).attach()
	s.apply(s.trials(1, origin(t, "ok"), "shop"))
	shard := s.placement("shop").Shard
	for _, victim := range []struct {
		role    string
		index   int
		mayLose int // the request that it had in hand
	}{
		{rundir.Worker, shard[0], 1},
		{rundir.Ingress, 0, 1},
		{rundir.Master, 0, 0},
		{rundir.Worker, shard[1], 1}, // adopted by now
		{rundir.Ingress, 0, 1},
	} {
		stop := s.traffic("shop")
		s.seen.Deaths = nil
		pid := s.replace(victim.role, victim.index, syscall.SIGKILL)
		failures := stop()
		if len(failures) > victim.mayLose || errors.Is(errors.Join(failures...), syscall.ECONNREFUSED) {
			t.Errorf("killing the %s: %v", victim.role, failures)
		}
		if d := s.observe().Deaths; len(d) != 1 || d[0].Role != victim.role || d[0].Index != victim.index || d[0].PID != pid || d[0].Cause == "" {
			t.Errorf("killing the %s: deaths %+v", victim.role, d)
		}
	}

	var spare int
	eventually(t, "there is a spare taster", func() bool {
		for _, p := range s.status().Processes {
			if p.Role == rundir.Taster {
				spare = p.PID
			}
		}
		return spare != 0
	})
	_ = syscall.Kill(spare, syscall.SIGKILL)
	s.apply(s.trials(2, origin(t, "new"), "shop"))
	s.expect("shop", "new")
	if got := s.status().Translations; got != 2 {
		t.Errorf("%d translations across two masters, want 2", got)
	}
}

func TestSIGTERMGetsOneProcessReplacedAndIsNoDeath(t *testing.T) {
	s := newSite(t).attach()
	s.apply(s.trials(1, origin(t, "ok"), "shop"))
	stop := s.traffic("shop")
	children := s.children()
	s.replace(rundir.Master, 0, syscall.SIGTERM)
	<-s.Restarted()
	if !slices.Equal(s.children(), children) {
		t.Errorf("the children %v became %v", children, s.children())
	}
	s.replace(rundir.Worker, s.placement("shop").Shard[0], syscall.SIGTERM)
	s.replace(rundir.Ingress, 0, syscall.SIGTERM)
	if failures, deaths := stop(), s.observe().Deaths; len(failures) > 0 || len(deaths) > 0 {
		t.Errorf("failures: %v, deaths: %+v", failures, deaths)
	}
}

func TestANewNodeAdoptsWhatLives(t *testing.T) {
	for name, victims := range map[string][]string{
		"the master":   nil,
		"the children": {rundir.Master},
		"the workers":  {rundir.Master, rundir.Ingress},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).attach()
			s.apply(s.trials(1, origin(t, "ok"), "shop"))
			if err := s.Stop(s.ctx); err != nil {
				t.Fatal(err)
			}
			node := s.startNode(os.Args[0], "", os.Stderr)
			oldMaster, oldWorkers := s.pid(rundir.Master, 0), s.children()[1:]
			_ = node.Process.Kill()
			_ = node.Wait()
			for _, role := range victims {
				s.expect("shop", "ok")
				s.signal(role, 0, syscall.SIGKILL)
				eventually(t, "it is dead", func() bool { return s.pid(role, 0) == 0 })
			}

			stop := s.traffic("shop") // with no ingress, it waits in the socket's queue
			s.attach()
			if failures := stop(); len(failures) > 0 {
				t.Error(failures)
			}
			if kept := s.pid(rundir.Master, 0) == oldMaster; kept != (victims == nil) || !slices.Equal(s.children()[1:], oldWorkers) {
				t.Errorf("master kept: %v; workers %v became %v", kept, oldWorkers, s.children()[1:])
			}
			s.apply(s.trials(2, origin(t, "new"), "shop"))
			s.expect("shop", "new")
		})
	}
}

func TestProcessesWithOtherSettingsAreStoppedFirst(t *testing.T) {
	s := newSite(t)
	node := s.startNode(os.Args[0], "", os.Stderr)
	_ = node.Process.Kill()
	_ = node.Wait()
	old := s.children()

	s.config.Workers = 1
	s.attach()
	if now := s.children(); now[0] == old[0] || now[1] == old[1] || s.pid(rundir.Worker, workers-1) != 0 {
		t.Errorf("the children %v became %v", old, now)
	}
}

func TestASecondMasterGivesWay(t *testing.T) {
	s := newSite(t).attach()
	first := s.pid(rundir.Master, 0)
	second := exec.CommandContext(s.ctx, os.Args[0], strings.Fields(s.commandLines()[first])[1:]...)
	must(second.Output())(t)
	if got := s.status().Processes[0]; got.PID != first {
		t.Errorf("the master is %+v, want %d", got, first)
	}
}

func TestChildrenOutliveTheProgramsFileAndTheirStderr(t *testing.T) {
	s := newSite(t)
	program := filepath.Join(t.TempDir(), "program")
	must(exec.Command("cp", os.Args[0], program).Output())(t)
	reader, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	node := s.startNode(program, "", stderr)
	if err := errors.Join(reader.Close(), stderr.Close(), os.Remove(program)); err != nil {
		t.Fatal(err)
	}

	first, old := s.pid(rundir.Master, 0), s.signal(rundir.Worker, 0, syscall.SIGKILL) // the master logs this
	var pid int
	eventually(t, "the worker is replaced", func() bool { pid = s.pid(rundir.Worker, 0); return pid != 0 && pid != old })
	if s.pid(rundir.Master, 0) != first {
		t.Error("the master died")
	}
	if line := s.commandLines()[pid]; !strings.HasPrefix(line, "lintel worker --data-dir "+s.config.DataDir) {
		t.Errorf("ps shows %q", line)
	}
	if name := must(exec.Command("ps", "-o", "comm=", "-p", strconv.Itoa(pid)).Output())(t); string(name) != "lintel\n" {
		t.Errorf("it is called %q", name)
	}
	if group := must(syscall.Getpgid(pid))(t); group != node.Process.Pid {
		t.Errorf("it is in process group %d, want %d", group, node.Process.Pid)
	}
}

func TestADeepDataDirectoryWithSpaces(t *testing.T) {
	s := newSite(t)
	s.config.DataDir = filepath.Join(s.config.DataDir, strings.Repeat("very deep ", 20), "data")
	if err := os.MkdirAll(s.config.DataDir, 0o700); err != nil {
		t.Fatal(err)
	}
	s.attach().apply(s.trials(1, origin(t, "ok"), "shop"))
	s.replace(rundir.Master, 0, syscall.SIGKILL)
	s.expect("shop", "ok")
	if mode := must(os.Stat(string(rundir.Of(s.config.DataDir))))(t).Mode().Perm(); mode != 0o700 {
		t.Errorf("run/ has mode %v", mode)
	}
	if !must(master.Stop(s.ctx, s.config.DataDir))(t) {
		t.Error("Stop found nothing")
	}
}
