package raftfsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// A snapshot is a snapshotHeader and then the state file, page for page. It
// streams in both directions, so its size costs no memory.
type snapshotHeader struct {
	Magic   [8]byte
	Format  uint64
	Applied uint64
	Size    int64
}

const snapshotMagic = "LINTELSS"

// snapshot holds a read transaction, which later entries do not disturb.
type snapshot struct{ bolt *bbolt.Tx }

func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	// Raft would take the snapshot to cover the entry that failed, and drop it.
	if err := m.Err(); err != nil {
		return nil, err
	}
	bolt, err := m.db.Begin(false)
	if err != nil {
		return nil, err
	}
	return snapshot{bolt}, nil
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.writeTo(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s snapshot) writeTo(w io.Writer) error {
	header := snapshotHeader{Format: Format, Applied: View{&txn{bolt: s.bolt}}.Applied(), Size: s.bolt.Size()}
	copy(header.Magic[:], snapshotMagic)
	if err := binary.Write(w, binary.BigEndian, header); err != nil {
		return err
	}
	_, err := s.bolt.WriteTo(w)
	return err
}

func (s snapshot) Release() { _ = s.bolt.Rollback() }

// Restore replaces the state with a snapshot, if that is newer. At a restart it
// seldom is, and going back to it would show an old state on the way.
func (m machine) Restore(source io.ReadCloser) error {
	var header snapshotHeader
	if err := binary.Read(source, binary.BigEndian, &header); err != nil || string(header.Magic[:]) != snapshotMagic {
		return errors.Join(errors.New("this is not a snapshot of Lintel's state"), err)
	}
	if err := checkFormat(header.Format); err != nil {
		return fmt.Errorf("cannot read the snapshot: %w", err)
	}
	if applied, _ := m.Applied(); header.Applied <= applied {
		return nil
	}
	incoming := m.path + ".incoming"
	defer os.Remove(incoming)
	if err := receive(incoming, source, header.Size); err != nil {
		return fmt.Errorf("cannot store the snapshot: %w", err)
	}
	if err := m.replaceWith(incoming); err != nil {
		m.fail(err)
		return err
	}
	return nil
}

func receive(path string, source io.Reader, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, source, size)
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *State) replaceWith(path string) error {
	s.file.Lock()
	defer s.file.Unlock()
	if err := s.db.Close(); err != nil {
		return err
	}
	if err := os.Rename(path, s.path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close(), s.open())
}
