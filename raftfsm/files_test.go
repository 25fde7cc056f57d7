package raftfsm

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"lintel/pipeline"
)

const drop = "datasets/drop"

// upload sends a file whose digest is its text, a byte a part.
func (f *fixture) upload(text string) {
	for i := range len(text) {
		expect(f.t, "a part", f.do(Command{FilePart: &FilePart{text, len(text), i, []byte{text[i]}}}).code(), "")
	}
}

func withFile(name, text string) Proposal {
	return Proposal{Tenant: name, Content: Content{Digest: "of " + text, File: text}, Document: []byte(text)}
}

func (f *fixture) shipFile(name, text string) string {
	f.upload(text)
	id := f.ship(withFile(name, text))
	f.do(Command{EndLeases: []string{text}})
	return id
}

func (f *fixture) expectFiles(want string) {
	f.t.Helper()
	expect(f.t, "files", see(f, func(v View) string {
		var all []string
		for digest := range files.scan(v.txn, nil, nil) {
			all = append(all, string(digest))
		}
		return strings.Join(all, " ")
	}), want)
}

func TestAFileComesInPartsThatMayBeRepeated(t *testing.T) {
	f := newFixture(t)
	part := func(offset int) Code {
		return f.do(Command{FilePart: &FilePart{"abc", 3, offset, []byte{"abc"[offset]}}}).code()
	}
	expect(t, "a gap", part(1), StaleBase)
	expect(t, "twice", part(0)+part(1)+part(0)+part(1), "")
	expect(t, "a revision of a part", f.change(withFile(drop, "abc")).code(), StaleBase)
	var out strings.Builder
	_, gone := errors.AsType[*FileGoneError](f.CopyFile(&out, "abc"))
	expect(t, "a copy of a part fails", gone, true)

	expect(t, "the rest", part(2)+part(2), "")
	out.Reset()
	expect(t, "the copy's error", f.CopyFile(&out, "abc"), nil)
	expect(t, "the copy", out.String(), "abc")
	expect(t, "changed", f.change(withFile(drop, "abc")).Changed, true)
}

func TestAnAbandonedFileIsCollected(t *testing.T) {
	f := newFixture(t)
	f.upload("lost")
	abandoned := func(after time.Duration) []string {
		return see(f, func(v View) []string { return v.Abandoned(f.now.Add(after)) })
	}
	expect(t, "within the lease", len(abandoned(leaseTime)), 0)
	f.do(Command{EndLeases: abandoned(leaseTime + 1)})
	f.expectFiles("")
	expect(t, "parts", see(f, func(v View) int { return partsOf("lost").count(v.txn) }), 0)
}

func TestOnlyTheNewestAndTheLastGoodKeepTheirFiles(t *testing.T) {
	f := newFixture(t)
	f.do(Command{Soaked: []string{f.shipFile(drop, "a")}})
	var ids []string
	for _, text := range []string{"b", "c", "d", "e", "f"} {
		ids = append(ids, f.shipFile(drop, text))
	}
	f.expectFiles("a d e f")

	f.upload("g")
	failing := f.change(withFile(drop, "g")).Rollout
	f.do(Command{EndLeases: []string{"g"}})
	f.expectFiles("a d e f g")
	f.decide(failing, pipeline.Revert, drop)
	f.expectFiles("a d e f")

	// Going back passes over those that have lost theirs.
	for _, id := range []string{ids[4], ids[3], ids[2]} {
		f.decide(id, pipeline.Revert, drop)
	}
	expect(t, "served", f.serves(1), drop+"=a")
	f.expectFiles("a")
}

func TestADeletionFreesFilesAfterItsSoakUnlessAnotherHasThem(t *testing.T) {
	f := newFixture(t)
	f.shipFile(drop, "own")
	f.shipFile(drop, "both")
	f.shipFile("datasets/other", "both")
	id := f.ship(deletion(drop))
	f.expectFiles("both own")
	f.do(Command{Soaked: []string{id}})
	f.expectFiles("both")
}

func TestAllFilesTogetherAreBounded(t *testing.T) {
	f := newFixture(t)
	begin := func(digest string, size int) Code {
		return f.do(Command{FilePart: &FilePart{digest, size, 0, []byte("x")}}).code()
	}
	expect(t, "nearly all", begin("big", MaxFilesSize-2), "")
	expect(t, "too much", begin("more", 3), DatasetsFull)
	f.do(Command{EndLeases: []string{"big"}})
	for i := range maxFiles {
		expect(t, "a small one", begin(fmt.Sprint(i), 3), "")
	}
	expect(t, "too many", begin("more", 3), DatasetsFull)
}

func TestOnlyADatasetInUseBakesLonger(t *testing.T) {
	f := newFixture(t)
	expect(t, "unused", f.rollout(f.shipFile(drop, "a")).Data, false)
	user := proposal("shop", "shop.test")
	user.Uses = []string{drop}
	f.ship(user)
	expect(t, "in use", f.rollout(f.shipFile(drop, "b")).Data, true)
}
