// Package rundir owns the names in a data directory's run/, and the locks by which its processes
// find and exclude each other.
//
// Each process holds the lock of its Seat for life. The kernel drops it at death and names its
// holder to whoever asks, so no file is ever stale and no recorded pid is ever trusted. These are
// POSIX record locks, which a process loses when it closes any descriptor of the file: it must
// never look for the holder of its own seat. Everything here is safe for concurrent use.
package rundir

import (
	"fmt"
	"path/filepath"
)

// The roles of the processes that serve a data directory.
const (
	Master  = "master"
	Taster  = "taster"
	Ingress = "ingress"
	Worker  = "worker"
	// Quarantine is a worker that serves only the tenants in quarantine.
	Quarantine = "quarantine"
)

// Seat is a place that one process at a time may fill.
type Seat struct {
	Role  string
	Index int
}

func (s Seat) String() string { return fmt.Sprintf("%s-%d", s.Role, s.Index) }

// Dir is the path of a data directory's run/.
type Dir string

// Of returns the run directory of dataDir.
func Of(dataDir string) Dir { return Dir(filepath.Join(dataDir, "run")) }

// CacheOf returns where the store of dataDir is.
func CacheOf(dataDir string) string { return filepath.Join(dataDir, "cache") }

// ResponsesOf returns where the response cache of dataDir keeps its records.
func ResponsesOf(dataDir string) string { return filepath.Join(dataDir, "responses") }

// JournalOf returns where the shield of dataDir keeps its journal.
func JournalOf(dataDir string) string { return filepath.Join(dataDir, "shield") }

// DocketOf returns where the shield of dataDir keeps its convictions and the operators' orders.
func DocketOf(dataDir string) string { return filepath.Join(JournalOf(dataDir), "docket.json") }

// WarmListOf returns where the warm list of dataDir is kept.
func WarmListOf(dataDir string) string { return filepath.Join(dataDir, "warm") }

// PurgesOf returns where the node of dataDir tells its workers what has been purged.
func PurgesOf(dataDir string) string { return filepath.Join(dataDir, "purges") }

// ReservedOf returns where the node of dataDir lists the addresses at which no origin may be.
func ReservedOf(dataDir string) string { return filepath.Join(dataDir, "reserved") }

// Witness is where the process in a seat notes which revisions it holds and runs.
func (d Dir) Witness(seat Seat) string { return d.file(seat.String() + ".witness") }

// Overrides says which tenants are in quarantine.
func (d Dir) Overrides() string { return d.file("overrides") }

// Widths says which tenants' shards are widened.
func (d Dir) Widths() string { return d.file("widths") }

// Drained exists while the node is out of traffic.
func (d Dir) Drained() string { return d.file("drained") }

// Retrial is a master's note to the next one.
func (d Dir) Retrial() string { return d.file("retrial.json") }

// MasterSocket is where the master takes calls, from its children and from the node.
func (d Dir) MasterSocket() string { return d.file("master.sock") }

// HandoffSocket is where a worker takes connections from the ingress.
func (d Dir) HandoffSocket(worker int) string { return d.file(fmt.Sprintf("handoff-%d.sock", worker)) }

// RelaySocket is where a worker takes requests from other workers.
func (d Dir) RelaySocket(worker int) string { return d.file(fmt.Sprintf("relay-%d.sock", worker)) }

// AccessLogSocket is where the node takes lines of the access log from the workers.
func (d Dir) AccessLogSocket() string { return d.file("access-log.sock") }

// SteeringSocket is where the ingress takes calls from the node.
func (d Dir) SteeringSocket() string { return d.file("steering.sock") }

// Briefing is what the ingress last heard of the other nodes, and the key that it proves to them.
func (d Dir) Briefing() string { return d.file("briefing.json") }

// Settings is the file that says what the living processes were started with.
func (d Dir) Settings() string { return d.file("settings.json") }

// Builds is where copies of the running program are kept, on systems that need them.
func (d Dir) Builds() string { return d.file("builds") }

func (d Dir) file(name string) string { return filepath.Join(string(d), name) }
