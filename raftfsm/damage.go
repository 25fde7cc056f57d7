package raftfsm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// termKey is where Raft keeps its term.
const termKey = "CurrentTerm"

// ErrDamaged means that the log or the state cannot be trusted, and that trying again will not help.
var ErrDamaged = errors.New("is damaged")

func damage(path string, cause error) error { return fmt.Errorf("%s %w (%w)", path, ErrDamaged, cause) }

// guarded turns what bbolt does on meeting a bad page, a panic or a fault, into an error.
func guarded(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if _, fault := cause.(interface{ Addr() uintptr }); !fault && !libraryPanicked() {
			panic(cause) // a bug of ours is not the file's fault
		}
		err = damage(path, fmt.Errorf("%.200s", fmt.Sprint(cause)))
	}()
	return use()
}

// libraryPanicked, called by a deferred function, reports whether bbolt or Raft began the panic.
func libraryPanicked() bool {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return strings.HasPrefix(frame.Function, "go.etcd.io/bbolt") || strings.HasPrefix(frame.Function, "github.com/hashicorp/")
		}
	}
}

// openFiles opens a replica's state and log, having looked both over. The caller closes
// what it gets, even with an error.
func openFiles(dir string) (state *State, log *raftboltdb.BoltStore, err error) {
	statePath, logPath := filepath.Join(dir, stateFile), filepath.Join(dir, logFile)
	for _, path := range []string{statePath, logPath} {
		if err := guarded(path, func() error { return inspect(path) }); err != nil {
			return nil, nil, err
		}
	}
	if err := guarded(statePath, func() (err error) {
		state, err = openState(statePath)
		return err
	}); err != nil {
		return nil, nil, err
	}
	err = guarded(logPath, func() (err error) {
		options := boltOptions()
		options.InitialMmapSize = 0
		if log, err = raftboltdb.New(raftboltdb.Options{Path: logPath, BoltOptions: options, MsgpackUseNewTimeFormat: true}); err != nil {
			return fmt.Errorf("cannot open %s: %w", logPath, err)
		}
		if err := inspectLog(log, state); err != nil {
			return damage(logPath, err)
		}
		return nil
	})
	return state, log, err
}

// inspect visits every key of a file. Opened for writing, bbolt may do the same in a goroutine of
// its own, whose panic nothing could catch.
func inspect(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: boltOptions().Timeout})
	if _, ofSystem := errors.AsType[*fs.PathError](err); ofSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("cannot open %s: %w", path, err)
	} else if err != nil {
		return damage(path, err)
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return damage(path, fmt.Errorf("it is cut off at %d bytes of %d", info.Size(), tx.Size()))
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

// inspectLog reads the entries that Raft may read, as it panics at one that it cannot.
func inspectLog(log *raftboltdb.BoltStore, state *State) error {
	term, _ := log.GetUint64([]byte(termKey)) // none is 0
	if applied, _ := state.Applied(); term == 0 && applied > 0 {
		return errors.New("it is empty, and has forgotten this node's votes")
	}
	cut, err := (&snapshots{state: state, notes: log}).latest()
	if err != nil {
		return err
	}
	last, err := log.LastIndex()
	for index := cut.Meta.Index + 1; index <= last && err == nil; index++ {
		var entry raft.Log
		if err = log.GetLog(index, &entry); err == nil && (entry.Index != index || entry.Type > raft.LogConfiguration) {
			err = fmt.Errorf("entry %d is garbled", index)
		} else if err == nil && entry.Type == raft.LogConfiguration {
			raft.DecodeConfiguration(entry.Data)
		}
	}
	return err
}
