package dataset

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"lintel/cache/dataset/datasettest"
)

func compileIn(t rapid.TB, dir, content string) (path string, summary Summary, err error) {
	t.Helper()
	source, path := filepath.Join(dir, "source"), filepath.Join(dir, "compiled")
	if err := os.WriteFile(source, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	summary, err = Compile(source, path)
	return path, summary, err
}

func load(t *testing.T, content string) (*Data, Summary, string) {
	t.Helper()
	path, summary, err := compileIn(t, t.TempDir(), content)
	if err != nil {
		t.Fatal(err)
	}
	d, err := Map(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d, summary, path
}

func gzipped(content string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return b.String()
}

func tarred(content string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	_ = w.WriteHeader(&tar.Header{Name: "GeoLite2-Country.mmdb", Size: int64(len(content))})
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return b.String()
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

const plainList = "192.0.2.0/24\n198.51.100.7\n2001:db8::/32\n"

func TestListsAsPeopleSaveThem(t *testing.T) {
	d, _, _ := load(t, plainList)
	for address, want := range map[string]bool{
		"192.0.2.255": true, "192.0.3.0": false, "::ffff:198.51.100.7": true, "198.51.100.8": false, "2001:db8::1": true, "2001:db9::": false,
	} {
		if d.Contains(netip.MustParseAddr(address)) != want {
			t.Errorf("Contains(%s) is not %v", address, want)
		}
	}
	crlf := strings.ReplaceAll(plainList, "\n", "\r\n")
	for name, content := range map[string]string{
		"CRLF":           crlf,
		"CR":             strings.ReplaceAll(plainList, "\n", "\r"),
		"no last end":    strings.TrimSpace(plainList),
		"marks":          "\ufeff192.0.2.0/24\n\ufeff198.51.100.7\n2001:db8::/32\n\x1a",
		"UTF-16LE":       utf16(unicode.LittleEndian, crlf),
		"UTF-16BE":       utf16(unicode.BigEndian, crlf),
		"gzip":           gzipped(crlf),
		"Spamhaus":       "; DROP List\n; (c) 2026\n192.0.2.0/24 ; SBL1\n198.51.100.7/32 ; SBL2\n2001:db8::/32;SBL3\n",
		"FireHOL":        "#\n# caf\xe9\n#\n\n  192.0.2.0/24\t# one\n198.51.100.7#two\n \n2001:DB8::/32\u00a0\n",
		"slashes":        "// ours\n192.0.2.0/24 // one\n198.51.100.7\t//two\n2001:db8::/32\n",
		"host bits":      "192.0.2.77/24\n::ffff:198.51.100.7\n2001:db8::1/32\n",
		"ranges":         "192.0.2.0-192.0.2.255\n198.51.100.7 - a scanner\n2001:db8:: - 2001:db8:ffff:ffff:ffff:ffff:ffff:ffff\n",
		"CSV":            "IP Address,Score\n\"192.0.2.0/24\",\"9, or so\"\n198.51.100.7,3\n,\n2001:db8::/32,\n",
		"semicolons":     "sep=;\nip;note\n192.0.2.0/24;a\n198.51.100.7;b\n2001:db8::/32;c\n",
		"tabs and title": "Blocked addresses\n\nip\tcount\n192.0.2.0/24\t8\n198.51.100.7\t3\n2001:db8::/32\t1\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, summary, _ := load(t, content)
			if !bytes.Equal(got.mapping, d.mapping) || summary != (Summary{List, 3}) || got.Kind() != List {
				t.Errorf("it is not the same set, or its summary is wrong: %+v", summary)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	db := string(datasettest.GeoIP(map[string]string{"192.0.2.0/24": "DE"}))
	var asn datasettest.Database
	asn.Add(netip.MustParsePrefix("192.0.2.0/24"), datasettest.Fields(map[string]datasettest.Record{"asn": datasettest.Text("AS64496")}))
	joined := []byte(db) // both branches of each node lead to the next
	for node := range 90 {
		binary.BigEndian.PutUint32(joined[8*node+4:], uint32(node+1))
	}
	for name, c := range map[string]struct{ content, want string }{
		"empty":            {"", "no address"},
		"only comments":    {"# nothing today\n", "no address"},
		"an error in text": {"Too Many Requests\n", "no address"},
		"bad line":         {"# a\r\n192.0.2.1\r\n\r\n192.0.2.300 ; x\r\n", `line 4: "192.0.2.300 ; x" is not an address`},
		"bad first line":   {"192.0.2.l\n192.0.2.1\n", "line 1"},
		"late words":       {"192.0.2.1\nunknown\n", `line 2: "unknown"`},
		"second column":    {"bad,192.0.2.1\n192.0.2.2\n", "first column"},
		"two on a line":    {"192.0.2.1,192.0.2.9\n", "second address"},
		"mask":             {"192.0.2.0 255.255.255.0\n", "a mask"},
		"spaced length":    {"192.0.2.0 /24\n", "a mask"},
		"backward range":   {"192.0.2.9-192.0.2.1\n", "ends before"},
		"mixed range":      {"192.0.2.9-::1\n", "both IPv4"},
		"short range":      {"192.0.2.1-9\n", "write a range"},
		"bad range":        {"192.0.2.1 - 192.0.2.999\n", "write a range"},
		"HTML":             {"\n<!DOCTYPE html>\n<html>\n192.0.2.1\n", "line 2: \"<!DOCTYPE html>\" is HTML"},
		"JSON":             {`{"cidr":"192.0.2.0/24"}`, "is JSON"},
		"long line":        {"192.0.2.1\n" + strings.Repeat("1", maxLineLength+1), "line 2: is longer"},
		"cut gzip":         {gzipped(plainList)[:30], "gzip, but is cut short"},
		"zip":              {"PK\x03\x04\x00", "zip archive"},
		"tar":              {gzipped(tarred(db)), "tar archive"},
		"cut database":     {db[:len(db)/2], "cut short"},
		"cut metadata":     {db[:len(db)-9], "database is damaged"},
		"lost middle":      {db[:80] + db[160:], "database is damaged"},
		"tree with a loop": {"\x00\x00\x00\x00" + db[4:], "database is damaged"},
		"joined branches":  {string(joined), "too many networks"},
		"no countries":     {string(asn.Bytes()), "has no countries"},
	} {
		_, _, err := compileIn(t, t.TempDir(), c.content)
		if _, isFault := errors.AsType[*Fault](err); !isFault || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want a fault with %q", name, err, c.want)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	dir := t.TempDir()
	bomb := strings.Repeat(gzipped(strings.Repeat("\n", 1<<20)), MaxSize>>20+1)
	if _, _, err := compileIn(t, dir, bomb); err == nil || !strings.Contains(err.Error(), "unpacks to more than the limit of 128 MiB") {
		t.Errorf("packed: %v", err)
	}
	source := filepath.Join(dir, "source")
	if err := os.Truncate(source, MaxSize+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Compile(source, filepath.Join(dir, "compiled")); err == nil || !strings.Contains(err.Error(), "the limit is 128 MiB") {
		t.Errorf("plain: %v", err)
	}
}

func TestCountryLayouts(t *testing.T) {
	type fields = map[string]datasettest.Record
	text, nested := datasettest.Text, datasettest.Fields
	var db datasettest.Database
	for network, record := range map[string]datasettest.Record{
		"192.0.2.0/25":     datasettest.Country("DE"),
		"192.0.2.128/25":   nested(fields{"country": text("FR"), "country_name": text("France")}),
		"198.51.100.0/24":  nested(fields{"country": text("Japan"), "country_code": text("jp")}),
		"203.0.113.0/25":   nested(fields{"registered_country": nested(fields{"iso_code": text("US")})}),
		"203.0.113.128/25": nested(fields{"continent": text("EU")}),
		"2001:db8::/32":    datasettest.Country("NO"),
	} {
		db.Add(netip.MustParsePrefix(network), record)
	}
	d, summary, _ := load(t, gzipped(string(db.Bytes())))
	if summary != (Summary{GeoIP, 5}) || d.Kind() != GeoIP {
		t.Errorf("the summary is %+v, and the kind %s", summary, d.Kind())
	}
	for address, want := range map[string]string{
		"192.0.2.127": "DE", "::ffff:192.0.2.1": "DE", "192.0.2.128": "FR", "198.51.100.1": "JP", "203.0.113.1": "US", "2001:db8::1": "NO",
		"203.0.113.200": "", "192.0.3.0": "", "::1": "",
	} {
		if code, ok := d.Country(netip.MustParseAddr(address)); ok != (want != "") || ok && string(code[:]) != want {
			t.Errorf("Country(%s) = %q, %v; want %q", address, code, ok, want)
		}
	}
}

func TestAChangedDatabaseIsRefusedOrMaps(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		db := datasettest.GeoIP(map[string]string{"192.0.2.0/24": "DE", "2001:db8::/32": "NO"})
		db[len(db)-1-rapid.IntRange(0, len(db)-1).Draw(t, "from the end")] ^= rapid.ByteMin(1).Draw(t, "flip")
		path, _, err := compileIn(t, dir, string(db))
		if _, isFault := errors.AsType[*Fault](err); isFault {
			return
		}
		d, mapErr := Map(path)
		if err != nil || mapErr != nil {
			t.Fatal(err, mapErr)
		}
		d.Close()
	})
}

func TestDamageToACompiledFile(t *testing.T) {
	d, _, path := load(t, plainList)
	listed := netip.MustParseAddr("192.0.2.1")
	if allocs := testing.AllocsPerRun(10, func() { d.Contains(listed) }); allocs != 0 || d.Err() != nil {
		t.Errorf("a lookup made %v allocations, and the error %v", allocs, d.Err())
	}
	for _, size := range []int64{100, 0} {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		if _, err := Map(path); !errors.Is(err, ErrDamaged) {
			t.Errorf("mapping %d bytes: %v", size, err)
		}
	}
	if d.Contains(listed) || !errors.Is(d.Err(), ErrDamaged) {
		t.Errorf("a lookup in a file that was cut gave the error %v", d.Err())
	}
	if _, err := Map(path + "-gone"); !errors.Is(err, ErrDamaged) {
		t.Errorf("mapping no file: %v", err)
	}
}
