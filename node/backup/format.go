// Package backup owns a backup's format and its encryption, and the directory in which the
// cluster keeps them on a schedule.
//
// A backup is JSON lines: a Header; for each certificate, then dataset, then issued one, then profile, then tenant, in the order
// of their names, an Entry and its document, and a dataset's file; and last the counts, with the SHA-256 of all that came
// before. Documents are never parsed here. Both directions stream, so size costs no memory.
//
// A Keeper is safe for concurrent use; a Reader is not. Nothing that a Reader gives may be acted
// on before it has returned io.EOF: only then is the backup known to be whole.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"lintel/cache/tenant"
)

// Format is the version that this build writes, and the newest that it reads.
const Format = 1

const (
	// magic is how every format begins.
	magic     = `{"lintel_backup":`
	chunkSize = 64 << 10
)

// Header is a backup's first line.
type Header struct {
	Format  int       `json:"lintel_backup"`
	Created time.Time `json:"created"`
	Cluster string    `json:"cluster"`
	Node    string    `json:"node"`
	Version string    `json:"version"`
	// Index is the place in the log that the whole backup shows.
	Index uint64 `json:"index"`
	// Stale says that the node had no leader, and may have lacked the latest changes.
	Stale  bool            `json:"stale,omitempty"`
	Policy json.RawMessage `json:"policy"`
}

// Entry is a tenant or a shared thing, at its wanted revision.
type Entry struct {
	Name     string   `json:"name"`
	Revision uint64   `json:"revision"`
	Uses     []string `json:"uses,omitempty"`
	Fence    []string `json:"fence,omitempty"`
	// FileSize is that of a dataset's file, whose parts are the lines after the document.
	FileSize int `json:"file_size,omitempty"`
	// Document is canonical, with its secrets in the clear. It has a line to itself.
	Document []byte `json:"-"`
}

// Counts says how much a backup holds.
type Counts struct {
	Certificates int `json:"certificates"`
	Profiles     int `json:"profiles"`
	Tenants      int `json:"tenants"`
	Blocks       int `json:"blocks,omitempty"`
	Datasets     int `json:"datasets,omitempty"`
}

func (c Counts) String() string {
	text := fmt.Sprintf("tenants %d, profiles %d, certificates %d", c.Tenants, c.Profiles, c.Certificates)
	if c.Datasets > 0 {
		text += fmt.Sprint(", datasets ", c.Datasets)
	}
	return text
}

func (c *Counts) add(name string) {
	switch tenant.Folder(name) {
	case tenant.Certificates, tenant.Issued:
		c.Certificates++
	case tenant.Datasets:
		c.Datasets++
	case tenant.Blocks:
		c.Blocks++
	case tenant.Profiles:
		c.Profiles++
	default:
		c.Tenants++
	}
}

type trailer struct {
	End    Counts `json:"end"`
	SHA256 string `json:"sha256"`
}

// writer writes the format. Its buffer keeps the first error, and reports it from then on.
type writer struct {
	out    *bufio.Writer
	sum    hash.Hash
	counts Counts
}

func newWriter(out io.Writer, header Header) (*writer, error) {
	w := &writer{out: bufio.NewWriterSize(out, chunkSize), sum: sha256.New()}
	header.Format = Format
	return w, writeJSON(w, header)
}

func (w *writer) add(e Entry) error {
	w.counts.add(e.Name)
	if err := writeJSON(w, e); err != nil {
		return err
	}
	return w.line(e.Document)
}

func (w *writer) finish() error {
	if err := writeJSON(w, trailer{w.counts, hex.EncodeToString(w.sum.Sum(nil))}); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *writer) line(text []byte) error {
	w.sum.Write(text)
	w.sum.Write([]byte{'\n'})
	_, _ = w.out.Write(text)
	return w.out.WriteByte('\n')
}

func writeJSON[Line Header | Entry | trailer](w *writer, line Line) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	return w.line(text)
}
