package raftfsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// On the wire a snapshot is a snapshotHeader, the state file page for page, and that file's
// CRC-32. It streams in both directions, so its size costs no memory.
type snapshotHeader struct {
	Magic   [8]byte
	Format  uint64
	Applied uint64
	Size    int64
}

const snapshotMagic = "LINTELSS"

// stream returns the state as it is now, and its length. Later entries do not disturb it.
func (s *State) stream() (io.ReadCloser, int64, error) {
	s.file.RLock()
	bolt, err := s.db.Begin(false)
	s.file.RUnlock()
	if err != nil {
		return nil, 0, err
	}
	header := snapshotHeader{Format: uint64(View{&txn{bolt: bolt}}.Format()), Applied: View{&txn{bolt: bolt}}.Applied(), Size: bolt.Size()}
	copy(header.Magic[:], snapshotMagic)
	reader, writer := io.Pipe()
	go func() {
		err := writeSnapshot(writer, header, bolt)
		writer.CloseWithError(errors.Join(err, bolt.Rollback()))
	}()
	return reader, int64(binary.Size(header)) + header.Size + crc32.Size, nil
}

func writeSnapshot(w io.Writer, header snapshotHeader, bolt *bbolt.Tx) error {
	if err := binary.Write(w, binary.BigEndian, header); err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	if _, err := bolt.WriteTo(io.MultiWriter(w, sum)); err != nil {
		return err
	}
	return binary.Write(w, binary.BigEndian, sum.Sum32())
}

// install replaces the state with a snapshot, unless that would take it back.
func (s *State) install(source io.Reader) error {
	var header snapshotHeader
	if err := binary.Read(source, binary.BigEndian, &header); err != nil || string(header.Magic[:]) != snapshotMagic {
		return errors.Join(errors.New("this is not a snapshot of Lintel's state"), err)
	}
	if err := checkFormat(header.Format); err != nil {
		return fmt.Errorf("cannot read the snapshot: %w", err)
	}
	incoming := s.path + ".incoming"
	defer os.Remove(incoming)
	if err := receive(incoming, source, header.Size); err != nil {
		return fmt.Errorf("cannot store the snapshot: %w", err)
	}
	if err := s.replaceWith(incoming, header.Applied); err != nil {
		s.fail(err)
		return err
	}
	return nil
}

func receive(path string, source io.Reader, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	var want uint32
	sum := crc32.NewIEEE()
	if _, err = io.CopyN(io.MultiWriter(file, sum), source, size); err == nil {
		err = binary.Read(source, binary.BigEndian, &want)
	}
	if err == nil && want != sum.Sum32() {
		err = errors.New("it was damaged on the way")
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *State) replaceWith(path string, index uint64) error {
	s.file.Lock()
	defer s.file.Unlock()
	if applied, _ := s.Applied(); index <= applied {
		return nil
	}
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
