package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEachGarbledPageIsHarmlessOrReported(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, stateFile)
	state, err := openState(path)
	if err != nil {
		t.Fatal(err)
	}
	err = state.update(true, func(t *txn) {
		for i := range 200 {
			hosts.put(t, fmt.Append(nil, i), make([]byte, 100))
		}
	})
	whole, unread := os.ReadFile(path)
	if err := errors.Join(err, unread, state.close()); err != nil {
		t.Fatal(err)
	}
	reported, page := 0, os.Getpagesize()
	for at := 2 * page; at < min(len(whole), 24*page); at += page {
		dir, garbled := t.TempDir(), slices.Clone(whole)
		copy(garbled[at:], bytes.Repeat([]byte{0xa5}, page))
		if err := os.WriteFile(filepath.Join(dir, stateFile), garbled, 0o600); err != nil {
			t.Fatal(err)
		}
		r := &Replica{}
		if r.state, r.log, err = openFiles(dir); errors.Is(err, ErrDamaged) {
			reported++
		} else if err != nil {
			t.Errorf("page %d: %v", at/page, err)
		}
		_ = r.closeParts()
	}
	if reported == 0 {
		t.Error("no page mattered")
	}
}

func TestABugIsNotTakenForDamage(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
	}()
	_ = guarded(stateFile, func() error {
		var missing *State
		return missing.Err()
	})
}
