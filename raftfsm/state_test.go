package raftfsm

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestReplayAfterARestartShowsNoOldState(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "old"))
	f.ship(proposal("shop", "new"))
	_ = f.close()

	again := openFixture(t, filepath.Dir(f.path), t.Cleanup)
	for _, entry := range f.log {
		again.applyAll([]*raft.Log{entry})
		expect(t, "during the replay", again.serves(wave), "shop=new")
	}
}

func TestSnapshots(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "old"))
	taken, size, err := f.stream()
	expect(t, "error", err, nil)
	f.ship(proposal("shop", "new"))
	var stream bytes.Buffer
	copied, err := io.Copy(&stream, taken)
	expect(t, "error", err, nil)
	expect(t, "length", copied, size)
	restore := func(into *fixture, stream []byte) error {
		sink := &sink{store: &snapshots{state: into.State, notes: raft.NewInmemStore(), log: raft.NewInmemStore()}}
		_, err := sink.Write(stream)
		return errors.Join(err, sink.Close())
	}

	joiner := newFixture(t)
	if err := restore(joiner, stream.Bytes()[:stream.Len()-1]); err == nil {
		t.Error("a snapshot that was cut off was restored")
	}
	flipped := bytes.Clone(stream.Bytes())
	flipped[len(flipped)/2] ^= 1
	if err := restore(joiner, flipped); err == nil {
		t.Error("a damaged snapshot was restored")
	}
	expect(t, "error", restore(joiner, stream.Bytes()), nil)
	expect(t, "the state when it was taken", joiner.serves(wave), "shop=old")
	joiner.applyAll(f.log)
	expect(t, "after the rest of the log", joiner.serves(wave), "shop=new")

	expect(t, "error", restore(f, stream.Bytes()), nil)
	expect(t, "a state newer than the snapshot", f.serves(wave), "shop=new")
}

func TestAnEntryThatCannotBeAppliedIsNeverSkipped(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "a"))
	next, _ := Command{Discard: "x"}.encode()
	f.applyAll([]*raft.Log{{Index: 4, Data: []byte{Format + 1}}})
	f.applyAll([]*raft.Log{{Index: 5, Data: next}})

	<-f.Failed()
	if err := f.Err(); !strings.Contains(err.Error(), "run a newer lintel") {
		t.Errorf("the error does not name the cure: %v", err)
	}
	expect(t, "applied", see(f, View.Applied), 3)
	if _, err := (machine{State: f.State}).Snapshot(); err == nil {
		t.Error("a snapshot would let Raft drop the entry")
	}
}

func TestAStateFileThatWasLostIsNotTakenForAnEmptyCluster(t *testing.T) {
	f, notes := newFixture(t), raft.NewInmemStore()
	f.ship(proposal("shop", "a"))
	expect(t, "error", (&sink{store: &snapshots{state: f.State, notes: notes}}).Close(), nil)
	if _, err := (&snapshots{state: newFixture(t).State, notes: notes}).List(); err == nil || !strings.Contains(err.Error(), "lost or replaced") {
		t.Errorf("got %v", err)
	}
}
