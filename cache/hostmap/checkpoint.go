package hostmap

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

var (
	checkpointFormat = disk.Format{Magic: "LINTELCP", Version: 1}
	memoFormat       = disk.Format{Magic: "LINTELME", Version: 1}
)

// checkpoint records how much of the index is known to be on disk.
type checkpoint struct {
	serial uint64
	used   Room
	note   []byte
}

func checkpointAt(serial uint64) int64 { return checkpointsAt + int64(serial%2)*disk.MaxFrameSize }

// readCheckpoint returns the later sound checkpoint. The earlier one only means more to apply.
func readCheckpoint(file *os.File) (latest checkpoint, err error) {
	for turn := range uint64(2) {
		body, failure := checkpointFormat.Read(file, checkpointAt(turn), 3*8)
		if failure != nil {
			err = errors.Join(err, failure)
		} else if serial := wordOf(body, 0); serial > latest.serial {
			latest = checkpoint{serial: serial, used: Room{cells: wordOf(body, 1), bytes: wordOf(body, 2)}, note: body[3*8:]}
		}
	}
	if latest.serial == 0 {
		return checkpoint{}, err
	}
	return latest, nil
}

// Checkpoint makes what has been applied durable. The note, of at most 400 bytes, is the caller's:
// it says how far into the log that is.
func (w *Writer) Checkpoint(note []byte) error {
	if err := errors.Join(unix.Msync(w.data, unix.MS_SYNC), w.Flush()); err != nil {
		return err
	}
	next := checkpoint{serial: w.checkpoint.serial + 1, used: w.used, note: note}
	body := append(appendWords(nil, next.serial, next.used.cells, next.used.bytes), note...)
	if _, err := w.file.WriteAt(checkpointFormat.Seal(body), checkpointAt(next.serial)); err != nil {
		return err
	}
	w.checkpoint = next
	return nil
}

// Flush writes changed pages to the disk, which leaves the next Checkpoint little to wait for.
// It alone may be called while another method runs.
func (w *Writer) Flush() error { return w.sync(w.file) }

// Note returns the note of the last checkpoint.
func (w *Writer) Note() []byte { return w.checkpoint.note }

// SetMemo keeps up to 400 bytes in this file, in place and without waiting for the disk.
func (w *Writer) SetMemo(memo []byte) error {
	_, err := w.file.WriteAt(memoFormat.Seal(memo), memoAt)
	return err
}

// Memo returns what SetMemo kept, or after a crash perhaps an earlier memo, or nil.
func (w *Writer) Memo() []byte {
	memo, _ := memoFormat.Read(w.file, memoAt, 0)
	return memo
}
