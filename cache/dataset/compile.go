package dataset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const (
	// MaxSize bounds a file, both as it is sent and once it is unpacked.
	MaxSize = 128 << 20
	// MaxEntries bounds the lines of a list that have an address.
	MaxEntries = 3_000_000
)

// The kinds of dataset.
const (
	GeoIP = "geoip"
	List  = "list"
)

// Summary describes a dataset.
type Summary struct {
	Kind string
	// Entries counts a list's entries, or a database's networks that have a country.
	Entries int
}

// Fault is what is wrong with a file.
type Fault struct {
	Line   int // from 1; 0 if the fault is not of one line
	Reason string
}

func (f *Fault) Error() string {
	if f.Line > 0 {
		return fmt.Sprintf("line %d: %s", f.Line, f.Reason)
	}
	return f.Reason
}

func faultf(format string, args ...any) error { return &Fault{Reason: fmt.Sprintf(format, args...)} }

// Compile checks all of the file at source, and writes to target what Map reads. The same source always gives the same bytes.
func Compile(source, target string) (Summary, error) {
	content, err := unpack(source)
	if err != nil {
		return Summary{}, err
	}
	compile := compileList
	if isDatabase(content) {
		compile = compileDatabase
	}
	compiled, summary, err := compile(content)
	if err != nil {
		return Summary{}, err
	}
	return summary, write(target, compiled)
}

func unpack(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxSize {
		return nil, faultf("the file has %d bytes; the limit is %d MiB", info.Size(), MaxSize>>20)
	}
	buffered := bufio.NewReader(file)
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		return readUpTo(buffered, info.Size())
	}
	content, err := gunzip(buffered)
	switch _, unreadable := errors.AsType[*fs.PathError](err); {
	case err != nil && !unreadable:
		return nil, faultf("the file is gzip, but is cut short or damaged: %v", err)
	case len(content) > MaxSize:
		return nil, faultf("the file unpacks to more than the limit of %d MiB", MaxSize>>20)
	}
	return content, err
}

func gunzip(packed io.Reader) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	return readUpTo(r, MaxSize+1)
}

// readUpTo makes room for all at once. Pages that stay untouched cost nothing, whereas to grow would copy.
func readUpTo(r io.Reader, limit int64) ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, limit+bytes.MinRead))
	_, err := content.ReadFrom(io.LimitReader(r, limit))
	return content.Bytes(), err
}

func write(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}
