package chaos

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"lintel/e2e/harness"
)

const size = 5

var (
	seedFlag   = flag.Uint64("seed", 0, "fixes the faults and the clients' choices; random if 0")
	faultsFlag = flag.Int("faults", 10, "how many faults a run has")
)

func TestMain(m *testing.M) {
	harness.Overlap(1) // one test only waits for gossip to forget
	harness.Main(m)
}

func flags() []string {
	return []string{fmt.Sprint("-seed=", *seedFlag), fmt.Sprint("-faults=", *faultsFlag)}
}

func TestChaosOnLoopback(t *testing.T) {
	t.Parallel()
	if !harness.Enclosed() {
		err := harness.Enclose(t, false, flags()...)
		if err == nil {
			return
		}
		t.Log("cannot make a mount namespace: ", err)
	}
	r := &run{t: t, network: harness.NewRelays(t), kinds: processFaults}
	if harness.RelaysCut {
		r.kinds = slices.Concat(r.kinds, partitions)
	} else {
		t.Log("partitions are left out: on this system a relay cannot tell who dialled")
	}
	r.all("127.0.0.1")
}

func TestChaosBetweenHosts(t *testing.T) {
	t.Parallel()
	if !harness.Enclosed() {
		if err := harness.CanMakeHosts(); err != nil {
			t.Skip(err)
		}
		if err := harness.Enclose(t, true, flags()...); err != nil {
			t.Skip("cannot make a network namespace: ", err)
		}
		return
	}
	r := &run{t: t, network: harness.NewHosts(t), kinds: slices.Concat(processFaults, partitions)}
	r.all(harness.Bridge, harness.Prepare(r.equip))
}

// equip runs `lintel init` for the first node, and gives the others the files that it made.
func (r *run) equip(n *harness.Node) {
	if r.credentials == nil {
		made := harness.Run(r.t, harness.Dir(r.t), "init", "--data-dir", n.DataDir, "--cluster", n.Cluster)
		files := regexp.MustCompile(`--secret-file (\S+) --admin-token-file (\S+)`).FindStringSubmatch(made.Stdout)
		if files == nil {
			r.t.Fatalf("lintel init: %+v", made)
		}
		token, err := os.ReadFile(files[2])
		r.check(err)
		r.token = strings.TrimSpace(string(token))
		r.credentials = []string{"LINTEL_SECRET_FILE=" + files[1], "LINTEL_ADMIN_TOKEN_FILE=" + files[2]}
	} else {
		n.Env = r.credentials
	}
	n.API = n.As(r.token)
}

type network interface {
	Attach(*harness.Node)
	Cut([]harness.Link)
}

// run is one cluster's ordeal.
type run struct {
	*harness.Cluster
	t        *testing.T
	network  network
	kinds    []kind
	clients  *clients
	visitors map[*harness.Node]*visitor
	starved  map[*harness.Node]bool // its disk was full in this round

	// Only a cluster between hosts has these.
	token       string
	credentials []string
}

func (r *run) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// background runs tasks until the function that it returns is called, or the test ends.
func (r *run) background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *run) all(originHost string, options ...harness.Option) {
	seed := cmp.Or(*seedFlag, rand.Uint64())
	r.t.Logf("to have these faults again: make chaos SEED=%d FAULTS=%d", seed, *faultsFlag)
	r.form(originHost, options)
	trail := &trail{t: r.t, token: r.token}
	r.background(func(ctx context.Context) { trail.follow(ctx, r.Nodes) })
	stop := r.background(r.crowd(seed)...)
	for _, round := range plan(rand.New(rand.NewPCG(seed, 0)), r.kinds, *faultsFlag) {
		r.play(round)
	}
	stop()

	r.AwaitSettled()
	r.awaitSameEverywhere()
	r.Nodes[0].Deploy("last", document("last", r.clients.origin, "last", 0))
	r.judge(trail.upTo("last"))
}

// form starts the cluster, on small disks if it may, and has it serve the steady tenant.
func (r *run) form(originHost string, options []harness.Option) {
	r.clients = &clients{t: r.t, origin: startOrigin(r.t, originHost)}
	r.visitors, r.starved = map[*harness.Node]*visitor{}, map[*harness.Node]bool{}
	var noDisk error
	r.Cluster = harness.NewCluster(r.t, size, append([]harness.Option{harness.Workers(1), harness.Prepare(func(n *harness.Node) {
		r.network.Attach(n)
		r.visitors[n] = &visitor{}
		noDisk = cmp.Or(noDisk, harness.Mount(r.t, filepath.Dir(n.DataDir), diskSize))
	})}, options...)...)
	if noDisk == nil {
		r.kinds = append(slices.Clone(r.kinds), fillDisk)
	} else {
		r.t.Log("full disks are left out: ", noDisk)
	}
	harness.Eventually(r.t, "the steady tenant is written", func() error {
		if o := r.clients.call(r.Nodes[0], operation{tenant: steady, verb: put}); o.outcome != done {
			return errors.New(o.String())
		}
		return nil
	})
	r.awaitSameEverywhere()
}

func (r *run) crowd(seed uint64) (tasks []func(context.Context)) {
	for client := 1; client <= size*clientsPerNode; client++ {
		random := rand.New(rand.NewPCG(seed, uint64(client)))
		tasks = append(tasks, func(ctx context.Context) { r.clients.run(ctx, client, r.Nodes[client%size], random) })
	}
	for n, visitor := range r.visitors {
		tasks = append(tasks, func(ctx context.Context) { visitor.run(ctx, r.t, n) })
	}
	return tasks
}

func ready(n *harness.Node) error {
	r, err := n.Try(http.MethodGet, "/readyz", "")
	if err == nil && r.Status != http.StatusOK {
		return fmt.Errorf("%v: %v", n, r)
	}
	return err
}

// awaitSameEverywhere waits until each tenant's rollout has ended, and each node serves what a
// read through it says is wanted. Those reads join the history, which holds them to one another.
func (r *run) awaitSameEverywhere() {
	for _, tenant := range tenants {
		harness.Eventually(r.t, "every node serves the wanted revision of "+tenant, func() error {
			for _, n := range r.Nodes {
				read, status := r.clients.call(n, operation{tenant: tenant, verb: get}), http.StatusOK
				if read.outcome == refused {
					status = http.StatusNotFound
				}
				answer, err := visit(r.t, n, tenant)
				if err != nil || read.outcome == unknown || answer.Status != status || idIn(answer.Body) != read.result.value {
					return fmt.Errorf("%v reads %v, and serves %v (%w)", n, read, answer, err)
				}
				state, err := harness.Get[struct{ Revision, Complete int }](n.API, "/v1/tenants/"+tenant+"/status")
				if read.outcome == done && (err != nil || state.Complete != state.Revision) {
					return fmt.Errorf("%v has it at %+v (%w)", n, state, err)
				}
			}
			return nil
		})
	}
}

func (r *run) judge(trail []entry) {
	tally := map[string]int{}
	for _, o := range r.clients.history {
		tally[fmt.Sprint(o.verb, " ", o.outcome)]++
	}
	r.t.Logf("%d faults; %d commits and rollbacks; calls: %v", *faultsFlag, len(trail), tally)
	for _, n := range r.Nodes {
		v := r.visitors[n]
		r.t.Logf("%v, while up, served %d requests and failed %d; it ran out of space %d times", n, v.served, v.failed, strings.Count(n.Output(), "no space left"))
		if v.served == 0 {
			r.t.Errorf("%v served nothing", n)
		}
	}
	err := check(r.clients.history, trail)
	if v, ok := errors.AsType[*violation](err); ok {
		page, err := os.CreateTemp("", "lintel-chaos-*.html")
		r.check(err)
		r.check(errors.Join(porcupine.Visualize(model(), v.info, page), page.Close()))
		r.t.Log("the history is drawn in ", page.Name())
	}
	r.check(err)
}
