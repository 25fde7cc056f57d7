package dataset

import (
	"bytes"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"lintel/cache/cidrset"
)

const (
	// An MMDB file ends with the marker and its metadata.
	metadataMarker  = "\xab\xcd\xefMaxMind.com"
	maxMetadataSize = 128 << 10
	// maxBorders bounds the addresses at which the country changes.
	maxBorders = 2 * MaxEntries
)

func isDatabase(content []byte) bool {
	return bytes.Contains(content[max(len(content)-maxMetadataSize, 0):], []byte(metadataMarker)) && !isTar(content)
}

func damagedDatabase(err error) error { return faultf("the MMDB database is damaged: %v", err) }

// compileDatabase keeps only the countries. So workers parse nothing of the file, and a lookup follows no tree of single bits.
func compileDatabase(content []byte) ([]byte, Summary, error) {
	db, err := maxminddb.OpenBytes(content)
	if err != nil {
		return nil, Summary{}, damagedDatabase(err)
	}
	// Verify insists on these two, which some writers leave empty and no reader needs.
	name := db.Metadata.DatabaseType
	db.Metadata.DatabaseType, db.Metadata.Description = GeoIP, map[string]string{"en": GeoIP}
	if err := db.Verify(); err != nil {
		return nil, Summary{}, damagedDatabase(err)
	}

	var countries cidrset.MapBuilder
	summary, byRecord := Summary{Kind: GeoIP}, map[uintptr]cidrset.Label{}
	// A tree has one leaf more than it has nodes. One whose branches join may have more than could ever be walked.
	leaves := 4 * (db.Metadata.NodeCount + 1)
	for network := range db.Networks(maxminddb.IncludeNetworksWithoutData()) {
		if leaves--; leaves == 0 || countries.Changes() > maxBorders {
			return nil, Summary{}, faultf("the MMDB database has too many networks: its branches join, or its country changes at more than %d addresses", maxBorders)
		}
		if err := network.Err(); err != nil {
			return nil, Summary{}, damagedDatabase(err)
		}
		if !network.Found() {
			continue
		}
		code, known := byRecord[network.Offset()]
		if !known {
			code = countryOf(network)
			byRecord[network.Offset()] = code
		}
		if code == (cidrset.Label{}) {
			continue
		}
		if err := countries.Add(network.Prefix(), code); err != nil {
			return nil, Summary{}, damagedDatabase(err)
		}
		summary.Entries++
	}
	if summary.Entries == 0 {
		return nil, Summary{}, faultf("the MMDB database, of type %.80q, has no countries; send a country or a city database", name)
	}
	return countries.Bytes(), summary, nil
}

// countryOf tries each maker's layout. The record has been verified, so an error says only that it has another.
func countryOf(record maxminddb.Result) cidrset.Label {
	for _, path := range [...][]any{
		{"country", "iso_code"},            // MaxMind and DB-IP
		{"country_code"},                   // IPinfo Lite, where country is the name
		{"country"},                        // IPinfo's others
		{"registered_country", "iso_code"}, // MaxMind, for a network that is in no one place
	} {
		var code string
		if record.DecodePath(&code, path...) == nil && isCountry(code) {
			return cidrset.Label([]byte(strings.ToUpper(code)))
		}
	}
	return cidrset.Label{}
}

func isCountry(code string) bool {
	return len(code) == 2 && code[0]|0x20-'a' < 26 && code[1]|0x20-'a' < 26
}
