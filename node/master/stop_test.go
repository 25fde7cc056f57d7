package master_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"

	"lintel/node/master"
	"lintel/node/rundir"
)

func (s *site) expectNothingLeft() {
	s.t.Helper()
	if left := s.commandLines(); len(left) > 0 {
		s.t.Errorf("left behind: %v", left)
	}
	for _, address := range []string{s.config.HTTP, s.config.HTTPS} {
		_ = must(net.Listen("tcp", address))(s.t).Close()
	}
}

// slowOrigin says when it has a request, and answers when it is released.
func slowOrigin(t *testing.T) (url string, asked, release chan struct{}) {
	asked, release = make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(asked)
		select {
		case <-release:
			_, _ = io.WriteString(w, "slow")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, asked, release
}

// expectDrain checks that a request which is under way when stop is called outlives the ingress, and finishes.
func (s *site) expectDrain(asked, release chan struct{}, stop func()) {
	s.t.Helper()
	answer, stopped := make(chan string, 1), make(chan struct{})
	go func() {
		body, _ := s.get("shop")
		answer <- body
	}()
	<-asked
	go func() {
		defer close(stopped)
		stop()
	}()
	eventually(s.t, "the ingress has gone", func() bool { return s.pid(rundir.Ingress, 0) == 0 })
	close(release)
	if got := <-answer; got != "slow" {
		s.t.Errorf("the request got %q", got)
	}
	<-stopped
}

func TestStopDrainsAndLeavesNothing(t *testing.T) {
	s := newSite(t).attach()
	url, asked, release := slowOrigin(t)
	s.apply(s.trials(1, url, "shop"))
	processes := s.status().Processes
	s.expectDrain(asked, release, func() {
		if err := s.Stop(s.ctx); err != nil {
			t.Error(err)
		}
	})
	s.expectNothingLeft()
	for _, p := range processes {
		if syscall.Kill(p.PID, 0) == nil {
			t.Errorf("%+v is a zombie", p)
		}
	}
	if _, err := s.Status(s.ctx); !errors.Is(err, master.ErrStopped) {
		t.Errorf("a call after Stop: %v", err)
	}
	if must(master.Stop(s.ctx, s.config.DataDir))(t) {
		t.Error("a second Stop found something")
	}
}

func TestASignalToTheGroupDrainsQuietlyAndRestartsNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		for _, manner := range []string{"prompt", "slow"} {
			t.Run(signal.String()+" "+manner, func(t *testing.T) {
				s := newSite(t).attach()
				url, asked, release := slowOrigin(t)
				s.apply(s.trials(1, url, "shop"))
				if err := s.Stop(s.ctx); err != nil {
					t.Fatal(err)
				}
				var stderr bytes.Buffer
				node := s.startNode(os.Args[0], manner, &stderr)
				s.expectDrain(asked, release, func() {
					if err := errors.Join(syscall.Kill(-node.Process.Pid, signal), node.Wait()); err != nil {
						t.Error(err)
					}
				})
				s.expectNothingLeft()
				if stderr.Len() > 0 {
					t.Errorf("stderr: %s", &stderr)
				}
			})
		}
	}
}

func TestStopNeedsNoMasterAndEndsStoppedProcesses(t *testing.T) {
	s := newSite(t)
	node := s.startNode(os.Args[0], "", os.Stderr)
	_ = node.Process.Kill()
	_ = node.Wait()
	s.signal(rundir.Master, 0, syscall.SIGKILL)
	eventually(t, "only the ingress and the workers are left", func() bool { return len(s.commandLines()) == 1+workers })
	s.signal(rundir.Worker, 1, syscall.SIGSTOP)
	if !must(master.Stop(s.ctx, s.config.DataDir))(t) {
		t.Error("Stop found nothing")
	}
	s.expectNothingLeft()
}

func TestAClientDoesNotUndoAStopFromElsewhere(t *testing.T) {
	s := newSite(t).attach()
	must(master.Stop(s.ctx, s.config.DataDir))(t)
	select {
	case <-s.Done():
	default:
		t.Error("the Client is not done")
	}
	s.expectNothingLeft()
}

func TestProcessesEndWhenTheirDataDirectoryIsGone(t *testing.T) {
	for name, orphans := range map[string]bool{"with a master": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			node := s.startNode(os.Args[0], "", os.Stderr)
			if orphans {
				_ = node.Process.Kill()
				_ = node.Wait()
				s.signal(rundir.Master, 0, syscall.SIGKILL)
			}
			if err := os.RemoveAll(s.config.DataDir); err != nil {
				t.Fatal(err)
			}
			eventually(t, "they have ended", func() bool { return len(s.commandLines()) == 0 })
			if _, err := os.Stat(s.config.DataDir); err == nil {
				t.Error("the directory is back")
			}
		})
	}
}

func TestAClientLeavesALaterDirectoryAtItsPathAlone(t *testing.T) {
	s := newSite(t).attach()
	old := s.Client
	if err := errors.Join(os.RemoveAll(s.config.DataDir), os.Mkdir(s.config.DataDir, 0o700)); err != nil {
		t.Fatal(err)
	}
	s.config.HTTP, s.config.HTTPS = freeAddress(t), freeAddress(t)
	s.attach()
	<-old.Done()
	if err := old.Stop(s.ctx); err != nil || !s.status().Serving {
		t.Errorf("Stop: %v, status: %+v", err, s.status())
	}
}

func TestATakenAddressIsNamedAndLeavesNothing(t *testing.T) {
	s := newSite(t)
	taken := must(net.Listen("tcp", s.config.HTTPS))(t)
	_, err := master.Attach(s.ctx, s.config, slog.Default())
	_ = taken.Close()
	if failure, ok := errors.AsType[*master.ListenError](err); !ok || failure.Address != s.config.HTTPS || !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("Attach: %v", err)
	}
	s.expectNothingLeft()
}
