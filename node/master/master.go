package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/cache/vault"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/self"
	"lintel/node/taster"
	"lintel/node/watchdog"
	"lintel/proxy/block"
	"lintel/proxy/shard"
)

// gatherPatience is how long a start waits for every last child.
const gatherPatience = 2 * time.Second

// master is the state of the master process.
type master struct {
	config  Config
	dir     rundir.Dir
	program self.Program
	build   child.Build
	log     *slog.Logger
	vault   *vault.Keeper
	tenure  context.Context // ends when the data directory is gone

	sockets socketKeeper
	opened  chan struct{} // closed once there are sockets, and the next two are set
	store   *store.Store
	tasters *taster.Pool

	runnerPool

	// underway is closed once the children serve. What can wait does so until then, and leaves them the CPU.
	underway chan struct{}

	duty       context.Context // while it lasts, children are replaced and calls are taken
	retire     context.CancelFunc
	ingress    *slot
	workers    []*slot
	quarantine []*slot // filled on demand
	watchdog   *watchdog.Watchdog
	warden     *watchdog.Watchdog        // of the quarantine workers, whose troubles cast no doubt on the node
	lastLeft   atomic.Pointer[time.Time] // when a child last said that it had been signalled

	shards    shard.Map
	applying  chan struct{} // holds a token during an Apply
	changes   atomic.Uint64 // that it has been given
	trials    *trialSet
	defence   defence
	ledger    *ledger
	gates     gates
	warming   warming
	screening screening
	blocks    *block.Keeper // nil if it could not be opened
	widening  widening
	meter     meter         // since the node last asked
	damaged   chan struct{} // holds a token while a scrub is wanted
	examining sync.Mutex    // held while the owner of a damaged entry is looked for

	mu    sync.Mutex
	nodes map[*ipc.Peer]bool // attached
}

// Run is the whole life of the master process. If it cannot start, it tells parent why.
func Run(config Config, parent io.Writer, log *slog.Logger) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if err := config.check(); err != nil {
		return err
	}
	m := newMaster(config, log)
	defer m.retire()
	if err := m.open(); errors.Is(err, rundir.ErrTaken) {
		return err
	} else if err != nil {
		return report(parent, err)
	}
	go m.ingress.keepFilled()
	for _, s := range m.workers {
		go s.keepFilled()
	}
	go func() {
		await(m.duty, gatherPatience, m.gathered)
		close(m.underway)
		go m.dismissal.Do(m.dismissRunners)
		go m.keepWidening()
		go m.patrol()
		go m.keepCurrent()
		m.keepLearning()
	}()

	scrubbed := make(chan struct{})
	go func() {
		defer close(scrubbed)
		<-m.underway
		var upkeep sync.WaitGroup
		upkeep.Go(m.keepCompacted)
		m.keepScrubbed()
		upkeep.Wait()
	}()

	var received os.Signal
	select {
	case received = <-signals:
	case <-m.tenure.Done():
	case <-m.duty.Done():
	}
	yielded := m.duty.Err() != nil
	m.retire()
	final := !yielded && (received != syscall.SIGTERM || m.everyoneIsLeaving(signals))
	m.sayFarewell(final)
	m.tasters.Close()
	var err error
	if final {
		err = m.endChildren()
		m.runners.Close()
	}
	m.saveWarmList(true)
	// An Apply under way gives up, as its context has ended; one that is committing finishes.
	m.applying <- struct{}{}
	<-scrubbed
	return errors.Join(err, m.store.Close())
}

func newMaster(config Config, log *slog.Logger) *master {
	m := &master{
		config:   config,
		dir:      rundir.Of(config.DataDir),
		log:      log,
		vault:    vault.NewKeeper(nil),
		opened:   make(chan struct{}),
		underway: make(chan struct{}),
		warming:  warming{turn: make(chan struct{}, 1), loaded: make(chan struct{})},
		shards:   shard.New(config.NodeID, config.Workers),
		applying: make(chan struct{}, 1),
		trials:   newTrialSet(),
		watchdog: watchdog.New(log),
		warden:   watchdog.New(log),
		ledger:   newLedger(),
		damaged:  make(chan struct{}, 1),
		nodes:    map[*ipc.Peer]bool{},
	}
	m.duty, m.retire = context.WithCancel(context.Background())
	m.runners = m.newRunners()
	m.ingress = newSlot(m, rundir.Seat{Role: rundir.Ingress})
	for i := range config.Workers {
		m.workers = append(m.workers, newSlot(m, rundir.Seat{Role: rundir.Worker, Index: i}))
	}
	for i := range shard.QuarantineSeats {
		m.quarantine = append(m.quarantine, newSlot(m, rundir.Seat{Role: rundir.Quarantine, Index: i}))
	}
	return m
}

func (m *master) slots() []*slot { return append([]*slot{m.ingress}, m.serving()...) }

// serving returns the seats of all that serve requests.
func (m *master) serving() []*slot { return slices.Concat(m.workers, m.quarantine) }

// open takes all that the master owns. What it took before a failure goes with the process.
func (m *master) open() (err error) {
	if m.tenure, err = m.dir.Claim(rundir.Seat{Role: rundir.Master}); err != nil {
		return err
	}
	if m.program, err = self.Find(m.dir.Builds()); err != nil {
		return err
	}
	if m.build, err = child.OwnBuild(m.dir); err != nil {
		return err
	}
	l, err := ipc.Listen(m.dir.MasterSocket())
	if err != nil {
		return err
	}
	go m.accept(l)
	if err := m.obtainSockets(); err != nil {
		return err
	}
	if m.store, err = m.openCache(); err != nil {
		return fmt.Errorf("open the cache: %w", err)
	}
	m.openScreening()
	if err := m.raiseShield(); err != nil {
		return err
	}
	m.tasters = taster.NewPool(func() *exec.Cmd {
		<-m.underway
		return m.command(rundir.Seat{Role: rundir.Taster})
	}, m.vault, m.log)
	close(m.opened)
	return nil
}

func (m *master) command(seat rundir.Seat) *exec.Cmd {
	return m.program.Command(m.config.args(seat)...)
}

func (m *master) gathered() bool {
	return m.ingress.link.Load() != nil && !slices.ContainsFunc(m.workers, func(s *slot) bool { return s.available() == nil })
}
