package ingress

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

// From RFC 8446, and RFC 6066 for the server name.
const (
	recordHeaderSize    = 5
	recordHandshake     = 22
	maxRecordSize       = 1 << 14
	messageHeaderSize   = 4
	messageClientHello  = 1
	versionAndRandom    = 2 + 32
	extensionServerName = 0
	nameTypeHost        = 0
)

// helloScanner finds the server name in a TLS ClientHello, which may be spread
// over any number of records.
type helloScanner struct {
	next    int // where the first incomplete record starts
	payload int // the bytes in the records before it
	header  [messageHeaderSize]byte
}

// scan has the contract of hostScanner.scan.
func (s *helloScanner) scan(stream []byte) (name []byte, done bool) {
	for rest := stream[s.next:]; len(rest) > 0; rest = stream[s.next:] {
		if rest[0] != recordHandshake {
			return nil, true
		}
		if len(rest) < recordHeaderSize {
			break
		}
		size := recordSize(rest)
		if size > maxRecordSize {
			return nil, true
		}
		if len(rest) < recordHeaderSize+size {
			break
		}

		if s.payload < messageHeaderSize {
			copy(s.header[s.payload:], rest[recordHeaderSize:][:size])
		}
		s.payload += size
		s.next += recordHeaderSize + size
		if s.payload < messageHeaderSize {
			continue
		}
		if s.header[0] != messageClientHello {
			return nil, true
		}
		end := messageHeaderSize + int(binary.BigEndian.Uint32(s.header[:])&0xffffff)
		if s.payload >= end {
			return serverName(joinRecords(stream[:s.next], s.payload)[messageHeaderSize:end]), true
		}
	}
	return nil, false
}

func recordSize(record []byte) int { return int(binary.BigEndian.Uint16(record[3:])) }

// joinRecords returns the payload of whole records, in place if there is one.
func joinRecords(records []byte, payload int) []byte {
	if len(records) == recordHeaderSize+payload {
		return records[recordHeaderSize:]
	}
	joined := make([]byte, 0, payload)
	for len(records) > 0 {
		end := recordHeaderSize + recordSize(records)
		joined = append(joined, records[recordHeaderSize:end]...)
		records = records[end:]
	}
	return joined
}

func serverName(hello cryptobyte.String) []byte {
	var skipped, extensions cryptobyte.String
	if !hello.Skip(versionAndRandom) ||
		!hello.ReadUint8LengthPrefixed(&skipped) || // session id
		!hello.ReadUint16LengthPrefixed(&skipped) || // cipher suites
		!hello.ReadUint8LengthPrefixed(&skipped) || // compression methods
		!hello.ReadUint16LengthPrefixed(&extensions) {
		return nil
	}
	var kind uint16
	var extension cryptobyte.String
	for extensions.ReadUint16(&kind) && extensions.ReadUint16LengthPrefixed(&extension) {
		if kind == extensionServerName {
			return firstHostName(extension)
		}
	}
	return nil
}

func firstHostName(extension cryptobyte.String) []byte {
	var names, name cryptobyte.String
	if !extension.ReadUint16LengthPrefixed(&names) {
		return nil
	}
	var kind uint8
	for names.ReadUint8(&kind) && names.ReadUint16LengthPrefixed(&name) {
		if kind == nameTypeHost {
			return name
		}
	}
	return nil
}
