package proxy

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/store"
	"lintel/cache/vault"
	"lintel/proxy/action/script"
	"lintel/proxy/block"
	"lintel/proxy/breaker"
	"lintel/proxy/compress"
	"lintel/proxy/guard"
	"lintel/proxy/health"
	"lintel/proxy/http1"
	"lintel/proxy/httpcache/purge"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/origin"
	"lintel/proxy/sample"
	"lintel/proxy/shard"
	"lintel/proxy/share"
	"lintel/proxy/signature"
	"lintel/proxy/telemetry"
	"lintel/proxy/waf/managed"
	"lintel/proxy/witness"
)

const (
	headTimeout = 10 * time.Second
	// silenceTimeout is the longest that a client may stall a message. It is never a total.
	silenceTimeout = 60 * time.Second
	// idleTimeout outlasts the minute for which load balancers commonly keep a connection.
	idleTimeout   = 75 * time.Second
	tunnelTimeout = time.Hour
	tidyInterval  = 10 * time.Second
	// A worker gives its spare memory back to the system after one round of tidying without work, and
	// again after connectionsGone, when its idle connections have been closed.
	connectionsGone = int(idleTimeout/tidyInterval) + 1
)

// Config is what a worker serves with.
type Config struct {
	NodeID string
	Region string
	Worker int
	// Workers is how many the node has, apart from those in quarantine.
	Workers int
	Shards  shard.Map
	Cache   *store.Reader
	// DialRelay connects to the listener that another worker has given to ServeRelay.
	DialRelay func(ctx context.Context, worker int) (net.Conn, error)
	// RunDir is where a node's workers keep what they share.
	RunDir string
	// DrainFile, while it exists, has each connection asked to close at its next request.
	DrainFile string
	// AuthorityFile holds the cluster's certificate authority, once the node has joined.
	AuthorityFile string
	// Vault opens that, and the keys in the cache.
	Vault *vault.Keeper
	// ReservedFile lists the addresses at which no origin may be.
	ReservedFile string
	// TrustedProxies may say whom they speak for.
	TrustedProxies []netip.Prefix
	// HTTPPort and HTTPSPort are the node's own, for redirects from one to the other.
	HTTPPort, HTTPSPort int
	Recorder            *telemetry.Recorder
	// Damaged, if set, is called when the cache turns out to be damaged. It must not block.
	Damaged func(error)
	// TenantMemory is the bytes that this worker keeps loaded tenants in. 0 sets no limit.
	TenantMemory int64
	// AllowFaults lets a tenant's fault field act.
	AllowFaults bool
	// Witness, if set, is told which revisions are loaded, and which have code running for them.
	Witness *witness.Record
	// Signatures, if set, has the requests that are to be refused.
	Signatures *signature.Table
	// Blocks, if set, has the addresses that are refused.
	Blocks *block.Reader
	// Responses, if set, is where the response cache keeps what it stores.
	Responses *shelf.Shelf
	// Runners, if set, runs the scripts of edge actions.
	Runners script.Runners
	// Purges, if set, says which of those are void.
	Purges *purge.Reader
	Log    *slog.Logger
}

// settings are the same for every worker, and differ only in tests.
type settings struct {
	client      http1.Limits
	bounds      share.Bounds
	originRoots *x509.CertPool   // nil means the system's
	buffers     *http1.Buffers   // here, so that rehearsals borrow the worker's
	engines     *managed.Engines // likewise
}

func defaultSettings() settings {
	return settings{
		client:  http1.Limits{Head: headTimeout, Silence: silenceTimeout, Idle: idleTimeout, Tunnel: tunnelTimeout, Leisurely: new(atomic.Bool)},
		buffers: new(http1.Buffers),
		engines: new(managed.Engines),
		bounds:  share.BoundsHere(1),
	}
}

// Server serves one worker's connections.
type Server struct {
	config   Config
	settings settings
	identity identity

	passages  sync.Pool
	origins   *origin.Pool
	revisions table
	tallies   tallies
	samples   sample.Keeper
	relays    relays
	moves     pacer
	drain     drainSign
	conns     connections
	tls       secureState
	breakers  breaker.Board
	limits    limitTable
	firewalls firewalls
	shares    *share.Scheduler // nil in a rehearsal
	purges    *purge.Reader
	shelf     *shelf.Shelf // nil in a rehearsal, or if the node stores no responses

	deliveryStates sync.Pool
	refreshes      atomic.Int32 // of stale responses, in the background
	compressor     compress.Compressor

	begun       atomic.Uint64 // requests
	stopTidying context.CancelFunc
	complained  atomic.Int64 // the second in which a failure of the proxy's own was last logged
}

// NewServer returns a server that is ready for connections. Shutdown ends it.
func NewServer(config Config) *Server {
	settings := defaultSettings()
	settings.bounds = share.BoundsHere(config.Workers)
	return startServer(config, settings)
}

func startServer(config Config, settings settings) *Server {
	s := newServer(config, settings)
	s.shelf, s.purges = config.Responses, config.Purges
	var ctx context.Context
	ctx, s.stopTidying = context.WithCancel(context.Background())
	go s.tidy(ctx)
	if config.Blocks != nil {
		go s.watchBlocks(ctx)
	}
	s.shares = newShares(config, settings.bounds)
	go s.shares.Run(ctx)
	return s
}

func newServer(config Config, settings settings) *Server {
	s := &Server{config: config, settings: settings, identity: newIdentity(config.NodeID, config.Worker)}
	s.origins = origin.NewPool(origin.Config{
		Buffers: settings.buffers, Roots: settings.originRoots, Health: openHealth(config), SecretFile: config.AuthorityFile, Log: config.Log,
		Repeats: repeats{s}, MaxIdle: settings.bounds.IdleOrigins, Vault: config.Vault, Reserved: guard.NewReserved(config.ReservedFile),
		Region: config.Region,
	})
	s.revisions = table{cache: config.Cache, compile: s.loadGuarded, slots: map[store.Location]*slot{}, budget: budget{limit: config.TenantMemory, engines: settings.engines}}
	s.conns.init()
	s.initTLS()
	return s
}

// openHealth returns nil if the table cannot be shared. Each group then learns for itself.
func openHealth(config Config) *health.Table {
	if config.RunDir == "" {
		return nil
	}
	table, err := health.Open(filepath.Join(config.RunDir, "health"))
	if err != nil {
		config.Log.Warn("cannot share origins' health with the other workers", "error", err)
	}
	return table
}

// tidy releases what no message would: idle connections, idle tenants, and revisions that are not live.
func (s *Server) tidy(ctx context.Context) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	var work uint64
	for quiet := 0; ; quiet++ {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			s.origins.Tidy(now)
			s.revisions.tidy(now)
			s.samples.Tidy(now)
			s.breakers.Tidy(now)
			s.compressor.Tidy(now)
			s.shelf.Tidy(now)
		}
		if now := s.begun.Load() + s.revisions.turns.Load(); now != work {
			work, quiet = now, 0
		}
		if quiet == 1 || quiet == connectionsGone {
			runtime.GC() // a sync.Pool takes two collections to empty
			debug.FreeOSMemory()
		}
	}
}

// Load is phase one of a swap. It loads the revision at l beside the live one, and runs sample
// requests through it to a stand-in for its origins. If the revision is not live two minutes later,
// it is released.
func (s *Server) Load(l store.Location) error {
	slot, err := s.revisions.hold(l)
	if err != nil {
		return err
	}
	a := assembly{own: slot}
	defer a.release()
	if err := s.rehearseSlot(s, &a); err != nil {
		s.revisions.dropUnlessWanted(slot)
		return err
	}
	s.revisions.stage(slot, time.Now())
	s.config.Witness.Favour(l)
	s.warmActions(a.whole())
	return nil
}

// Loaded returns the names of the tenants that have a revision loaded, sorted.
func (s *Server) Loaded() []string { return s.revisions.names() }

// HasLoaded reports whether a tenant's live revision is loaded.
func (s *Server) HasLoaded(name string) bool {
	ref, ok := s.config.Cache.Find(name)
	slot := s.revisions.find(ref.Location)
	return ok && slot != nil && slot.revision.signpost == nil
}

// Linger precedes a Shutdown that nobody waits for: idle connections then have longer to bring a last request.
func (s *Server) Linger() { s.settings.client.Leisurely.Store(true) }

// Shutdown closes the relay listeners and the idle connections, lets each other connection finish its
// request, and releases the revisions. When ctx ends it closes what is left, and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.conns.drain(ctx)
	s.stopTidying()
	s.origins.Close()
	s.revisions.clear()
	return err
}
