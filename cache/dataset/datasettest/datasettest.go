// Package datasettest makes GeoIP databases for tests. It keeps no state, and panics if it is misused.
package datasettest

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
)

// Record is the encoded data of a network.
type Record string

// The types of the MMDB format that are written here.
const (
	textType   = 2
	uint16Type = 5
	uint32Type = 6
	mapType    = 7
)

// Text is a string of fewer than 29 bytes.
func Text(text string) Record { return head(textType, len(text)) + Record(text) }

// Fields is a map.
func Fields(fields map[string]Record) Record {
	r := head(mapType, len(fields))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		r += Text(name) + fields[name]
	}
	return r
}

func head(kind, size int) Record {
	if size >= 29 {
		panic("datasettest: a value is too long")
	}
	return Record([]byte{byte(kind<<5 | size)})
}

func number(kind, size, n int) Record {
	return head(kind, size) + Record(binary.BigEndian.AppendUint32(nil, uint32(n))[4-size:])
}

// Country is a record as MaxMind and DB-IP write it.
func Country(code string) Record {
	return Fields(map[string]Record{"country": Fields(map[string]Record{"iso_code": Text(code)})})
}

// GeoIP returns an MMDB file with the country of each network, such as {"192.0.2.0/24": "DE"}.
func GeoIP(countries map[string]string) []byte {
	var db Database
	for network, code := range countries {
		db.Add(netip.MustParsePrefix(network), Country(code))
	}
	return db.Bytes()
}

// Database gathers networks that do not overlap. The zero value is ready.
type Database struct {
	nodes   [][2]int32 // a branch is 0 if it is empty, a node's index, or the complement of an offset in data
	data    []byte
	offsets map[Record]int32
}

// Add gives a network its record.
func (db *Database) Add(network netip.Prefix, record Record) {
	if db.offsets == nil {
		db.offsets = map[Record]int32{}
	}
	offset, known := db.offsets[record]
	if !known {
		offset = int32(len(db.data))
		db.offsets[record], db.data = offset, append(db.data, record...)
	}
	address, bits := network.Addr().As16(), network.Bits()
	if network.Addr().Is4() {
		address[10], address[11], bits = 0, 0, bits+96
	}
	*db.branch(address, bits) = ^offset
}

// branch makes the way to a network.
func (db *Database) branch(address [16]byte, bits int) *int32 {
	if db.nodes == nil {
		db.nodes = make([][2]int32, 1)
	}
	for i, node := 0, int32(0); ; i++ {
		side := address[i/8] >> (7 - i%8) & 1
		switch next := db.nodes[node][side]; {
		case next == 0 && i == bits-1:
			return &db.nodes[node][side]
		case next == 0:
			db.nodes = append(db.nodes, [2]int32{})
			db.nodes[node][side] = int32(len(db.nodes) - 1)
		case next < 0 || i == bits-1:
			panic("datasettest: the networks overlap")
		}
		node = db.nodes[node][side]
	}
}

// Bytes returns the file. As in real ones, the mapped addresses and those of 6to4 lead to the IPv4 networks. It ends db's use.
func (db *Database) Bytes() (file []byte) {
	var v4 int32
	for range 96 {
		if v4 = db.nodes[v4][0]; v4 <= 0 {
			break
		}
	}
	if v4 > 0 {
		*db.branch([16]byte{10: 0xFF, 11: 0xFF}, 96) = v4
		*db.branch([16]byte{0x20, 0x02}, 16) = v4
	}
	const separatorSize = 16
	count := int32(len(db.nodes))
	for _, node := range db.nodes {
		for _, branch := range node {
			if branch == 0 {
				branch = count
			} else if branch < 0 {
				branch = count + separatorSize + ^branch
			}
			file = binary.BigEndian.AppendUint32(file, uint32(branch))
		}
	}
	return slices.Concat(file, make([]byte, separatorSize), db.data, []byte("\xab\xcd\xefMaxMind.com"), []byte(Fields(map[string]Record{
		"binary_format_major_version": number(uint16Type, 2, 2),
		"binary_format_minor_version": number(uint16Type, 2, 0),
		"database_type":               Text("Test"),
		"ip_version":                  number(uint16Type, 2, 6),
		"node_count":                  number(uint32Type, 4, int(count)),
		"record_size":                 number(uint16Type, 2, 32),
	})))
}
