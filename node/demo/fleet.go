package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"lintel/node"
	"lintel/node/self"
)

const readyPoll = 50 * time.Millisecond

// fleet is the demo's nodes. They take their default addresses, stepping up as anyone's would.
type fleet struct {
	dir   string
	nodes []*process
}

type process struct {
	dir            string
	cmd            *exec.Cmd
	admin, cluster string
}

func (f *fleet) api() api { return api{f.nodes[0].admin} }

// add starts one more node, and waits until it is ready.
func (f *fleet) add(ctx context.Context) error {
	program, err := self.Find(filepath.Join(f.dir, "builds"))
	if err != nil {
		return err
	}
	name := fmt.Sprint("n", len(f.nodes)+1)
	p := &process{dir: filepath.Join(f.dir, name)}
	args := []string{"node", "--name", name, "--data-dir", p.dir, "--workers", "4"}
	if len(f.nodes) > 0 {
		args = append(args, "--join", f.nodes[0].cluster)
	}
	log, err := os.Create(p.dir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = program.Command(args...)
	p.cmd.Stderr = log
	// The user's variables are meant for a real node, which the demo must not join.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LINTEL_") })
	banner, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return err
	}
	f.nodes = append(f.nodes, p)
	if !p.readAddresses(banner) {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s ended: %s", name, strings.TrimSpace(string(said)))
	}
	return p.awaitReady(ctx)
}

func (p *process) readAddresses(banner io.Reader) bool {
	for lines := bufio.NewScanner(banner); lines.Scan(); {
		switch words := strings.Fields(lines.Text()); {
		case len(words) != 2:
		case words[0] == "admin":
			p.admin = words[1]
		case words[0] == "cluster":
			p.cluster = words[1]
			return true
		}
	}
	return false
}

func (p *process) awaitReady(ctx context.Context) error {
	for {
		_, err := api{p.admin}.call(ctx, http.MethodGet, "/readyz", "")
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(readyPoll)
	}
}

// stop also ends the workers of a node that the user has killed.
func (f *fleet) stop(out io.Writer) {
	fmt.Fprintln(out, "\nStopping ...")
	var stops sync.WaitGroup
	for _, p := range f.nodes {
		stops.Go(func() {
			_ = p.cmd.Process.Signal(os.Interrupt) // it may have had the terminal's already
			_ = p.cmd.Wait()
			_, _ = node.Stop(context.Background(), p.dir) // failing that, they end with their directory
		})
	}
	stops.Wait()
}
