package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"lintel/cache/dataset"
	"lintel/cache/tenant"
)

// maxLine leaves room for a document that has grown in its canonical form.
const maxLine = 8 * tenant.MaxDocumentSize

// Reader reads a backup that is not encrypted, or no longer.
type Reader struct {
	Header Header
	// Counts are of the entries so far.
	Counts Counts

	in     *bufio.Reader
	sum    hash.Hash
	number int // of the last line read
	last   string
	owed   int    // bytes of the last entry's file that are in lines to come
	part   []byte // what is unread of the last such line
	err    error
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(in, chunkSize), sum: sha256.New()}
	switch start, err := r.in.Peek(len(magic)); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, unreadable(err)
	case len(start) == 0:
		return nil, errors.New("the backup is empty")
	case !bytes.HasPrefix([]byte(magic), start):
		return nil, errors.New("this is not a backup of Lintel's, or its beginning is damaged")
	}
	line, err := r.line()
	if err != nil {
		return nil, err
	}
	// A newer header may not fit this one's fields, but its format is read all the same.
	err = json.Unmarshal(line, &r.Header)
	switch {
	case r.Header.Format > Format:
		return nil, fmt.Errorf("the backup has format %d, and this build reads up to %d: run a newer lintel", r.Header.Format, Format)
	case err != nil || r.Header.Format < 1:
		return nil, r.damaged("it is no header")
	}
	r.sum.Write(line)
	return r, nil
}

// Next returns the next entry, or io.EOF if the backup has ended and is whole. An error is final.
func (r *Reader) Next() (e Entry, err error) {
	if r.err == nil {
		e, r.err = r.next()
	}
	return e, r.err
}

// Finish reads the rest, and returns nil if the backup is whole.
func (r *Reader) Finish() error {
	for {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *Reader) next() (e Entry, err error) {
	if err := r.skipFile(); err != nil {
		return e, err
	}
	line, err := r.line()
	if err != nil {
		return e, err
	}
	if bytes.HasPrefix(line, []byte(`{"end":`)) {
		return e, r.end(line)
	}
	if json.Unmarshal(line, &e) != nil || tenant.CheckNameIn(tenant.Folder(e.Name), tenant.ShortName(e.Name)) != nil {
		return e, r.damaged("it is no entry")
	}
	if e.FileSize < 0 || e.FileSize > dataset.MaxSize {
		return e, r.damaged("its file has an impossible size")
	}
	if !follows(e.Name, r.last) {
		return e, r.damaged("it is out of order")
	}
	r.sum.Write(line)
	if line, err = r.line(); err != nil {
		return e, err
	}
	r.sum.Write(line)
	r.Counts.add(e.Name)
	r.last, r.owed, e.Document = e.Name, e.FileSize, line[:len(line)-1]
	return e, nil
}

// follows holds the order, in which nothing comes twice, nor before what it uses.
func follows(name, last string) bool {
	folders := []string{tenant.Certificates, tenant.Datasets, tenant.Issued, tenant.Profiles, tenant.Blocks, ""}
	rank, lastRank := slices.Index(folders, tenant.Folder(name)), slices.Index(folders, tenant.Folder(last))
	return rank >= 0 && (last == "" || rank > lastRank || rank == lastRank && name > last)
}

func (r *Reader) end(line []byte) error {
	want, err := json.Marshal(trailer{r.Counts, hex.EncodeToString(r.sum.Sum(nil))})
	if err != nil {
		return err
	}
	if !bytes.Equal(line[:len(line)-1], want) {
		return errors.New("the backup is damaged: its checksum and counts do not match what it holds")
	}
	switch _, err := r.in.ReadByte(); {
	case err == nil:
		return errors.New("the backup is damaged: something follows its end")
	case !errors.Is(err, io.EOF):
		return unreadable(err)
	}
	return io.EOF
}

// line includes the newline, and may be kept.
func (r *Reader) line() (line []byte, err error) {
	r.number++
	for {
		part, err := r.in.ReadSlice('\n')
		switch line = append(line, part...); {
		case len(line) > maxLine:
			return nil, r.damaged("it is too long")
		case err == nil:
			return line, nil
		case errors.Is(err, io.EOF) && r.number == 1:
			return nil, errors.New("the backup is cut off in its first line, or has lost its newlines, as with `curl -d @file`: use --data-binary @file")
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("the backup is cut off at line %d", r.number)
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, unreadable(err)
		}
	}
}

func (r *Reader) damaged(how string) error {
	return fmt.Errorf("the backup is damaged at line %d: %s", r.number, how)
}

func unreadable(err error) error { return fmt.Errorf("the backup is damaged or cut off: %w", err) }
