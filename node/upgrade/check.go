package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"lintel/node/build"
	"lintel/node/master"
	"lintel/node/self"
	"lintel/raftfsm"
)

const (
	checkPatience = 2 * time.Minute
	runPatience   = 20 * time.Second
	maxOutput     = 4 << 10
	// The new build tastes the hottest tenants, and others if those are fewer than minTasted.
	minTasted      = 256
	maxTasted      = 4096
	maxTastedBytes = 64 << 20
)

// Introduce is the new build's half of the check: it describes itself, if it could take over the data directory.
func Introduce(dataDir string, out io.Writer) error {
	if err := master.CheckAdoptable(dataDir); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(Build{Version: build.Version(), Format: raftfsm.Format})
}

// prepare keeps both builds and checks the new one. It fills in r as it learns.
func (a *Agent) prepare(ctx context.Context, r *Record, wanted string) error {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	own, err := a.program.Open()
	if err == nil {
		r.From.SHA256, err = a.shelf.keep(own)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the running build: %w", err)
	}
	if wanted == r.From.SHA256 {
		r.To = r.From
		return nil
	}
	next, err := openTrusted(r.To.Path)
	if err != nil {
		return err
	}
	if r.To.SHA256, err = a.shelf.keep(next); err != nil {
		return fmt.Errorf("cannot keep the new build: %w", err)
	}
	if wanted != "" && r.To.SHA256 != wanted {
		return fmt.Errorf("%s has the SHA-256 %.12s, not %.12s: put the new build there", r.To.Path, r.To.SHA256, wanted)
	}
	if err := a.interview(ctx, &r.To); err != nil {
		return err
	}
	return a.audition(ctx, a.shelf.program(r.To.SHA256))
}

func (a *Agent) interview(ctx context.Context, next *Build) error {
	program := a.shelf.program(next.SHA256)
	answer, err := run(ctx, program, "introduce", "--data-dir", a.dataDir)
	if err != nil {
		return fmt.Errorf("%s cannot take over this node: %w", next.Path, err)
	}
	var said Build
	if json.Unmarshal(answer, &said) != nil || said.Version == "" {
		return fmt.Errorf("%s is not a build of lintel", next.Path)
	}
	next.Version, next.Format = said.Version, said.Format
	if needed := a.stateFormat(); next.Format < needed {
		return fmt.Errorf("the state has format %d, and lintel %s reads up to %d", needed, next.Version, next.Format)
	}
	if _, err := run(ctx, program, append(slices.Clone(os.Args[1:]), "--help")...); err != nil {
		return fmt.Errorf("lintel %s does not take this node's flags: %w", next.Version, err)
	}
	return nil
}

func (a *Agent) stateFormat() (format int) {
	_ = a.Cluster.State.Read(func(v raftfsm.View) { format = v.Format() }) // a state that fails ends the node
	return format
}

func run(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, runPatience)
	defer cancel()
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = self.Environment()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		line, _, _ := bytes.Cut(stderr, []byte("\n"))
		return nil, fmt.Errorf("%w, saying %.300q", errors.Join(err, ctx.Err()), line)
	}
	return stdout, nil
}

// head keeps the first maxOutput bytes.
type head []byte

func (h *head) Write(b []byte) (int, error) {
	*h = append(*h, b[:min(len(b), maxOutput-len(*h))]...)
	return len(b), nil
}

func (a *Agent) audition(ctx context.Context, program string) error {
	if a.Master == nil {
		return nil
	}
	hottest, err := a.Master.Hottest(ctx)
	if err != nil {
		return err
	}
	var changes []master.Change
	if err := a.Cluster.State.Read(func(v raftfsm.View) { changes = menu(v, a.Cluster.Self(), hottest) }); err != nil {
		return err
	}
	switch refusals, err := a.Master.Audition(ctx, program, changes); {
	case err != nil:
		return fmt.Errorf("the new build's taster does not work: %w", err)
	case len(refusals) == 1:
		return fmt.Errorf("the new build refuses the tenant %q: %s", refusals[0].Tenant, refusals[0].Reason)
	case len(refusals) > 1:
		return fmt.Errorf("the new build refuses the tenant %q, and %d more: %s", refusals[0].Tenant, len(refusals)-1, refusals[0].Reason)
	}
	return nil
}

// menu chooses what a new build must taste: tenants, and the shared things that they use.
func menu(v raftfsm.View, node string, hottest []string) (changes []master.Change) {
	self, _ := v.Node(node)
	seen, size := map[string]bool{}, 0
	var add func(name string)
	add = func(name string) {
		if seen[name] || len(changes) >= maxTasted || size >= maxTastedBytes {
			return
		}
		seen[name] = true
		tenant := v.Tenant(name)
		for _, number := range []uint64{tenant.Complete, tenant.Pending} {
			if revision := v.Revision(name, number); revision.Exists() && !v.Excludes(name, revision, self.Region) {
				document := v.Document(name, number)
				changes, size = append(changes, master.Change{Tenant: name, Revision: number, Document: document, Fence: revision.Fence}), size+len(document)
				for _, shared := range revision.Uses {
					add(shared)
				}
				return
			}
		}
	}
	for _, name := range hottest {
		add(name)
	}
	for name := range v.Tenants("") {
		if len(changes) >= minTasted || size >= maxTastedBytes {
			break
		}
		add(name)
	}
	return changes
}
