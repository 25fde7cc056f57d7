package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lintel/cache/cidrset"
)

const (
	maxLineLength = 64 << 10
	// maxHeadings is how many lines of words may come before the first entry, as a title and the names of columns do.
	maxHeadings = 3
	// separators part the columns of a line. A semicolon starts a comment, which comes to the same.
	separators = ",|"
)

// list is an address list, as far as it has been read.
type list struct {
	set      cidrset.Builder
	entries  int
	headings int
}

func compileList(content []byte) ([]byte, Summary, error) {
	if err := checkIsText(content); err != nil {
		return nil, Summary{}, err
	}
	lines := bufio.NewScanner(transform.NewReader(bytes.NewReader(content), xunicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineLength)
	lines.Split(splitLines)
	var l list
	l.set.Grow(min(max(bytes.Count(content, []byte("\n")), bytes.Count(content, []byte("\r"))), MaxEntries) + 1)
	number := 1
	for ; lines.Scan(); number++ {
		if err := l.read(lines.Text()); err != nil {
			return nil, Summary{}, &Fault{number, fmt.Sprintf("%.80q %v", lines.Text(), err)}
		}
		if l.entries > MaxEntries {
			return nil, Summary{}, &Fault{number, fmt.Sprintf("the list has more than the limit of %d entries", MaxEntries)}
		}
	}
	switch {
	case lines.Err() != nil:
		return nil, Summary{}, &Fault{number, fmt.Sprintf("is longer than %d KiB; a list has one entry on each line", maxLineLength>>10)}
	case l.entries == 0:
		return nil, Summary{}, faultf("the file has no address in it; a download may have failed")
	}
	return l.set.Bytes(), Summary{Kind: List, Entries: l.entries}, nil
}

// checkIsText names what else is commonly sent, since to quote a line of that would help nobody.
func checkIsText(content []byte) error {
	start := string(content[:min(len(content), 1<<10)])
	switch {
	case strings.HasPrefix(start, "PK\x03\x04"):
		return faultf("the file is a zip archive or a spreadsheet; send the .mmdb, text or CSV file itself")
	case isTar(content):
		return faultf("the file is a tar archive; unpack it, and send the .mmdb or the list that is in it")
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
	case strings.Contains(start, "\x00"):
		return faultf("the file is neither text nor a whole MMDB database: one that is cut short lacks the metadata at its end, and UTF-16 needs a byte-order mark")
	}
	return nil
}

func isTar(content []byte) bool {
	const magicAt = 257
	rest := content[min(len(content), magicAt):]
	return bytes.HasPrefix(rest, []byte("ustar\x00")) || bytes.HasPrefix(rest, []byte("ustar  \x00"))
}

// splitLines ends a line at LF, CRLF or CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	switch i := bytes.IndexAny(data, "\r\n"); {
	case i >= 0 && bytes.HasPrefix(data[i:], []byte("\r\n")):
		return i + 2, data[:i], nil
	case i >= 0 && (data[i] == '\n' || i+1 < len(data) || atEOF):
		return i + 1, data[:i], nil
	case atEOF && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (l *list) read(line string) error {
	text, _, _ := strings.Cut(line, "#")
	text, _, _ = strings.Cut(text, ";")
	if network, err := cidrset.ParsePrefix(strings.TrimSpace(text)); err == nil { // as most lines are
		l.set.Add(network)
		l.entries++
		return nil
	}
	// Straight after an address, two slashes are more likely a mistyped network.
	if before, _, found := strings.Cut(text, "//"); found && (before == "" || strings.TrimRight(before, " \t") != before) {
		text = before
	}
	// Files that are joined end to end bring their byte-order marks and end-of-file marks along.
	columns := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(separators+"\"'\ufeff\x1a", r)
	})
	if len(columns) == 0 {
		return nil
	}
	err := l.add(columns)
	switch {
	case err == nil:
		l.entries++
	case strings.HasPrefix(columns[0], "<"):
		return errors.New("is HTML or XML, not a list; a download may have given an error page")
	case strings.HasPrefix(columns[0], "{"), strings.HasPrefix(columns[0], "["):
		return errors.New("is JSON, not a list; send one address or network on each line")
	case slices.ContainsFunc(columns[1:], isNetwork) && errors.Is(err, cidrset.ErrSyntax):
		return errors.New("does not begin with its address, which must be in the first column")
	case l.entries == 0 && l.headings < maxHeadings && isHeading(columns[0]):
		l.headings++
		return nil
	}
	return err
}

// isHeading is true only of what cannot be a mistyped address.
func isHeading(first string) bool {
	return !strings.ContainsAny(first, ".:") && strings.ContainsFunc(first, unicode.IsLetter)
}

func isNetwork(text string) bool {
	_, err := cidrset.ParsePrefix(text)
	return err == nil
}

func (l *list) add(columns []string) error {
	first, last, ranged := strings.Cut(columns[0], "-")
	if len(columns) > 1 && (ranged && last == "" || columns[1][0] == '-' || columns[1] == "–") {
		// A dash with spaces may lead to the end of a range, or to a remark.
		end := strings.TrimLeft(columns[1], "-–")
		if end == "" && len(columns) > 2 {
			end = columns[2]
		}
		if looksLikeAddress(end) {
			last, ranged = end, true
		}
	}
	if ranged {
		from, errFirst := netip.ParseAddr(first)
		to, errLast := netip.ParseAddr(last)
		if errFirst != nil || errLast != nil {
			return errors.New(`is not an address, a network or a range; write a range as "192.0.2.7-192.0.2.99"`)
		}
		return l.set.AddRange(from, to)
	}
	network, err := cidrset.ParsePrefix(first)
	if err != nil {
		return err
	}
	// To pass over it would silently lose the end of a range, a mask or a second entry.
	if len(columns) > 1 && (isNetwork(columns[1]) || columns[1][0] == '/') {
		return errors.New(`has a second address or a mask; put each entry on its own line, as "192.0.2.0/24" or "192.0.2.7-192.0.2.99"`)
	}
	l.set.Add(network)
	return nil
}

func looksLikeAddress(text string) bool {
	return strings.ContainsAny(text, ".:") && strings.Trim(text, "0123456789abcdefABCDEF.:/") == ""
}
