// Package depot owns a node's files of datasets: those that are being uploaded, and the compiled ones
// that its workers map. It parses none that came from outside: a taster does.
//
// A Depot is safe for concurrent use, and has one file compiled at a time. An Intake is not.
//
// A *Refusal is the file's fault. Any other error is the node's, and says nothing about the file. A
// compiled file appears whole and synced, or not at all.
package depot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"lintel/cache/dataset"
	"lintel/cache/store/disk"
	"lintel/cache/tenant"
	"lintel/node/rundir"
	"lintel/node/taster"
)

// TasteFunc has samples tasted on this node.
type TasteFunc func(context.Context, []taster.Sample) ([]taster.Verdict, error)

// Depot is that of one data directory.
type Depot struct {
	uploads, cache string
	taste          TasteFunc

	turn    chan struct{} // holds a token while a file is compiled
	intakes chan struct{} // holds one for each that is open

	mu       sync.Mutex
	verified map[string]stamp   // by digest
	failures map[string]failure // likewise
}

// Refusal is what is wrong with a file.
type Refusal struct{ Faults tenant.Errors }

func (r *Refusal) Error() string {
	first := r.Faults[0]
	return (&dataset.Fault{Line: first.Line, Reason: first.Message}).Error()
}

// New removes the uploads that an earlier process left. The caller has locked the directory.
func New(dataDir string, taste TasteFunc) *Depot {
	d := &Depot{
		uploads: filepath.Join(dataDir, "uploads"), cache: rundir.CacheOf(dataDir), taste: taste,
		turn: make(chan struct{}, 1), intakes: make(chan struct{}, maxIntakes),
		verified: map[string]stamp{}, failures: map[string]failure{},
	}
	_ = os.RemoveAll(d.uploads) // what stays only takes space
	return d
}

func (d *Depot) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case d.turn <- struct{}{}:
		return func() { <-d.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// compile needs the turn.
func (d *Depot) compile(ctx context.Context, source, target string) (dataset.Summary, error) {
	verdicts, err := d.taste(ctx, []taster.Sample{{File: &taster.File{Source: source, Target: target}}})
	switch {
	case err != nil:
		return dataset.Summary{}, err
	case verdicts[0].Trouble != "":
		return dataset.Summary{}, fmt.Errorf("cannot compile a dataset: %s", verdicts[0].Trouble)
	case len(verdicts[0].Errors) > 0:
		return dataset.Summary{}, &Refusal{verdicts[0].Errors}
	}
	return verdicts[0].Dataset, nil
}

// workroom makes a directory for one job. Once it is removed, a taster that was given up on can leave
// nothing behind. The parent's parent is never made: its absence means that the node's files have gone.
func workroom(parent string) (string, error) {
	if err := disk.MakeDirs(parent); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "work-")
}

// spool makes a file of what write gives.
func spool(dir string, write func(io.Writer) error) (Upload, error) {
	file, err := os.CreateTemp(dir, "source-")
	if err != nil {
		return Upload{}, err
	}
	sum := sha256.New()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		_ = file.Close() // it goes with its directory
		return Upload{}, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	return Upload{Path: file.Name(), Digest: hex.EncodeToString(sum.Sum(nil)), Size: int(size)}, errors.Join(err, file.Close())
}
