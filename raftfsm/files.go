package raftfsm

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

// A dataset's file is too large for one entry. It comes in parts, under its digest, before the
// revision that names it. It stays for as long as its sender has a lease on it, or a dataset keeps it.

const (
	// FilePartSize keeps an entry short enough that no other waits for it.
	FilePartSize = 512 << 10
	// MaxFilesSize and maxFiles bound all the files together.
	MaxFilesSize = 2 << 30
	maxFiles     = 1024
	// servedFiles is how many of the newest revisions that passed their rollouts keep their files.
	servedFiles = 3
	// leaseTime is how long a file waits for its next part or its revision, if its sender has died.
	leaseTime = 15 * time.Minute

	datasets = "datasets"
)

// DatasetsFull refuses a file that there is no room for.
const DatasetsFull Code = "datasets_full"

const (
	files     table[File]     = "files"      // digest →
	keptFiles table[[]string] = "kept files" // dataset → digests
	leases    blobs           = "leases"     // digest → when it ends
)

// partsOf maps an offset to the bytes there.
func partsOf(digest string) blobs { return blobs("parts/" + digest) }

// File says how much of one the state has.
type File struct {
	Size   int `json:"size"`
	Stored int `json:"stored"`
}

// FilePart is the next piece of a file. One that the state has already only renews the lease.
type FilePart struct {
	Digest string `json:"digest"`
	Size   int    `json:"size"` // of the whole
	Offset int    `json:"offset"`
	Data   []byte `json:"data"`
}

// FileGoneError says that the state does not have a file, or no longer.
type FileGoneError struct{ Digest string }

func (e *FileGoneError) Error() string {
	return fmt.Sprintf("the file %.12s is no longer kept", e.Digest)
}

// File returns the zero File for one that the state has nothing of.
func (v View) File(digest string) File {
	file, _ := files.get(v.txn, []byte(digest))
	return file
}

// Lacks reports whether a revision names a file that the state does not have whole.
func (v View) Lacks(c Content) bool {
	if c.File == "" {
		return false
	}
	file := v.File(c.File)
	return file.Size == 0 || file.Stored < file.Size
}

// replacesData reports whether a proposal brings a file that some will read at once.
func (v View) replacesData(p Proposal) bool { return p.File != "" && v.UserCount(p.Tenant) > 0 }

// KeptFiles yields each dataset that keeps any, with their digests.
func (v View) KeptFiles() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for name, digests := range keptFiles.scan(v.txn, nil, nil) {
			if !yield(string(name), digests) {
				return
			}
		}
	}
}

// Abandoned returns the files whose leases have run out.
func (v View) Abandoned(now time.Time) (digests []string) {
	for digest, end := range leases.scan(v.txn, nil, nil) {
		if int64(readNumber(end)) < now.UnixNano() {
			digests = append(digests, string(digest))
		}
	}
	return digests
}

// CopyFile writes a file out, a part at a time.
func (v View) CopyFile(out io.Writer, digest string) error {
	return copyFile(out, digest, func(read func(View)) error { read(v); return nil })
}

// CopyFile holds no view while it writes, so the file may go meanwhile.
func (s *State) CopyFile(out io.Writer, digest string) error { return copyFile(out, digest, s.Read) }

func copyFile(out io.Writer, digest string, read func(func(View)) error) error {
	for offset, size := 0, 1; offset < size; {
		var part []byte
		if err := read(func(v View) {
			size, part = v.File(digest).Size, bytes.Clone(partsOf(digest).get(v.txn, number(uint64(offset))))
		}); err != nil {
			return err
		}
		if len(part) == 0 {
			return &FileGoneError{digest}
		}
		if _, err := out.Write(part); err != nil {
			return err
		}
		offset += len(part)
	}
	return nil
}

func fileDropped() Result {
	return refusal(StaleBase, "the dataset's file was dropped before its revision was stored: send it again")
}

func (a *applier) storePart(p FilePart) Result {
	file := a.File(p.Digest)
	if p.Offset > file.Stored {
		return fileDropped()
	}
	if file.Size == 0 {
		if refused := a.refusalOfRoom(p.Size); refused.Refused {
			return refused
		}
		file.Size = p.Size
	}
	if p.Offset == file.Stored && file.Stored < file.Size {
		partsOf(p.Digest).put(a.txn, number(uint64(p.Offset)), p.Data)
		file.Stored += len(p.Data)
		files.put(a.txn, []byte(p.Digest), file)
	}
	leases.put(a.txn, []byte(p.Digest), number(uint64(a.now.Add(leaseTime).UnixNano())))
	return Result{}
}

func (v View) refusalOfRoom(size int) Result {
	count, taken := 0, 0
	for _, file := range files.scan(v.txn, nil, nil) {
		count, taken = count+1, taken+file.Size
	}
	if count < maxFiles && taken+size <= MaxFilesSize {
		return Result{}
	}
	return refusal(DatasetsFull, fmt.Sprintf("all datasets together, with the revisions that they keep, may have %d files and %d MiB, and they have %d and %d MiB: delete one",
		maxFiles, MaxFilesSize>>20, count, taken>>20))
}

func (a *applier) endLeases(digests []string) {
	for _, digest := range digests {
		leases.remove(a.txn, []byte(digest))
		a.dropIfUnneeded(digest)
	}
}

// keepFiles follows a change to a dataset's record.
func (a *applier) keepFiles(dataset Tenant) {
	if !strings.HasPrefix(dataset.Name, datasets+"/") {
		return
	}
	key, kept := []byte(dataset.Name), a.filesToKeep(dataset)
	before, _ := keptFiles.get(a.txn, key)
	if len(kept) == 0 {
		keptFiles.remove(a.txn, key)
	} else {
		keptFiles.put(a.txn, key, kept)
	}
	for _, digest := range before {
		if !slices.Contains(kept, digest) {
			a.dropIfUnneeded(digest)
		}
	}
}

// filesToKeep are those that a dataset serves, or may go back to. A deletion that has soaked leaves only the fallback pool's.
func (v View) filesToKeep(dataset Tenant) (digests []string) {
	for _, revision := range v.keptForPool(dataset.Name, keptWaitingFiles) {
		if revision.File != "" {
			digests = append(digests, revision.File)
		}
	}
	served := 0
	for _, revision := range v.Revisions(dataset.Name) {
		if revision.Deleted && revision.State == Good {
			break
		}
		if revision.File == "" || v.Lacks(revision.Content) {
			continue
		}
		if revision.Served() {
			served++
		}
		if revision.Number == dataset.Pending || revision.Number == dataset.Good || revision.Served() && served <= servedFiles {
			digests = append(digests, revision.File)
		}
	}
	return digests
}

func (a *applier) dropIfUnneeded(digest string) {
	if leases.get(a.txn, []byte(digest)) != nil {
		return
	}
	for _, kept := range a.KeptFiles() {
		if slices.Contains(kept, digest) {
			return
		}
	}
	partsOf(digest).drop(a.txn)
	files.remove(a.txn, []byte(digest))
}
