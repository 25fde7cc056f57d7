package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"lintel/cache/store/disk"
)

const (
	// Each period has its own key, which seals tickets during it, and opens them until it is deleted.
	keyPeriod   = 6 * time.Hour
	keptPeriods = 4
)

type ticketKey = [32]byte

// Tickets seals and opens session tickets. Workers agree on the keys without talking: a period's key is
// the file named after its number, which whoever comes first makes.
type Tickets struct {
	dir string
	log *slog.Logger

	mu      sync.Mutex
	period  int64
	keys    *tls.Config // only its ticket keys are used
	private bool        // the period's key could not be shared
}

// NewTickets keeps its keys in dir, which it makes when it first needs one. If dir is empty it shares none.
func NewTickets(dir string, log *slog.Logger) *Tickets { return &Tickets{dir: dir, log: log} }

// Seal makes a ticket that is good only for the same tenant, certificate and server name. So a resumed
// connection may be judged by the certificate that a full handshake would have presented.
func (t *Tickets) Seal(c *Certificate, conn tls.ConnectionState, session *tls.SessionState, now time.Time) ([]byte, error) {
	session.Extra = [][]byte{binding(c, conn)}
	return t.keysAt(now).EncryptTicket(conn, session)
}

// Open returns nil for a ticket that is no good here, which leads to a full handshake.
func (t *Tickets) Open(c *Certificate, conn tls.ConnectionState, ticket []byte, now time.Time) *tls.SessionState {
	session, err := t.keysAt(now).DecryptTicket(ticket, conn)
	if err != nil || session == nil || len(session.Extra) != 1 || !bytes.Equal(session.Extra[0], binding(c, conn)) {
		return nil
	}
	return session
}

func binding(c *Certificate, conn tls.ConnectionState) []byte {
	return slices.Concat(c.identity[:], []byte(strings.ToLower(conn.ServerName)))
}

// Tidy deletes old keys though no handshake comes, and catches up with files that have changed.
func (t *Tickets) Tidy(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys != nil {
		t.load(periodOf(now))
	} else if t.dir != "" {
		t.deleteOld(periodOf(now))
	}
}

func periodOf(now time.Time) int64 { return now.Unix() / int64(keyPeriod/time.Second) }

func (t *Tickets) keysAt(now time.Time) *tls.Config {
	t.mu.Lock()
	defer t.mu.Unlock()
	if period := periodOf(now); t.keys == nil || period != t.period {
		t.load(period)
	}
	return t.keys
}

func (t *Tickets) load(period int64) {
	var fresh ticketKey
	_, _ = rand.Read(fresh[:]) // never fails
	keys, err := t.shared(period, fresh)
	if err != nil {
		if t.private && period == t.period {
			return
		}
		if t.dir != "" {
			t.log.Warn("TLS sessions will resume on this worker only", "error", err)
		}
		keys = []ticketKey{fresh}
	}
	t.period, t.private, t.keys = period, err != nil, &tls.Config{}
	t.keys.SetSessionTicketKeys(keys)
}

// shared returns the node's keys, newest first. If the period has none yet, it gets fresh.
func (t *Tickets) shared(period int64, fresh ticketKey) ([]ticketKey, error) {
	if t.dir == "" {
		return nil, errors.ErrUnsupported
	}
	t.deleteOld(period)
	current, err := t.read(period)
	if err != nil {
		if err := t.publish(period, fresh); err != nil {
			return nil, fmt.Errorf("sharing a ticket key: %w", err)
		}
		if current, err = t.read(period); err != nil {
			return nil, err
		}
	}
	keys := []ticketKey{current}
	for earlier := period - 1; earlier > period-keptPeriods; earlier-- {
		if key, err := t.read(earlier); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (t *Tickets) path(period int64) string {
	return filepath.Join(t.dir, strconv.FormatInt(period, 10))
}

// read deletes a file that a power cut has left short.
func (t *Tickets) read(period int64) (key ticketKey, err error) {
	content, err := os.ReadFile(t.path(period))
	if err != nil {
		return key, err
	}
	if len(content) != len(key) {
		_ = os.Remove(t.path(period))
		return key, fmt.Errorf("%s is damaged", t.path(period))
	}
	return ticketKey(content), nil
}

// publish links a whole file into place, which unlike a rename leaves another worker's key standing.
func (t *Tickets) publish(period int64, key ticketKey) error {
	if err := disk.MakeDirs(t.dir); err != nil {
		return err
	}
	draft := t.path(period) + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, key[:], 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, t.path(period)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// deleteOld also takes keys from far ahead, which a wrong clock has made.
func (t *Tickets) deleteOld(period int64) {
	files, _ := os.ReadDir(t.dir)
	for _, file := range files {
		number, _, _ := strings.Cut(file.Name(), ".")
		if p, err := strconv.ParseInt(number, 10, 64); err == nil && (p <= period-keptPeriods || p > period+1) {
			_ = os.Remove(filepath.Join(t.dir, file.Name()))
		}
	}
}
