package raftfsm

import (
	"bytes"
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
	taken, err := machine{f.State}.Snapshot()
	expect(t, "error", err, nil)
	f.ship(proposal("shop", "new"))
	var stream bytes.Buffer
	expect(t, "error", taken.(snapshot).writeTo(&stream), nil)
	taken.Release()
	restore := func(into *fixture, stream []byte) error {
		return machine{into.State}.Restore(io.NopCloser(bytes.NewReader(stream)))
	}

	joiner := newFixture(t)
	if err := restore(joiner, stream.Bytes()[:stream.Len()-1]); err == nil {
		t.Error("a snapshot that was cut off was restored")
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
	if _, err := (machine{f.State}).Snapshot(); err == nil {
		t.Error("a snapshot would let Raft drop the entry")
	}
}
