package purge

import "encoding/binary"

// StampSize is the length of a stored Stamp.
const StampSize = 24

// Stamp says which purges a node knew of at a moment. The zero Stamp is older than all.
type Stamp struct {
	epoch uint64 // the table's
	index uint64 // of the last purge, in the cluster's log
	taken int64  // Unix nanoseconds
}

// AppendTo appends StampSize bytes.
func (s Stamp) AppendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, s.epoch)
	dst = binary.LittleEndian.AppendUint64(dst, s.index)
	return binary.LittleEndian.AppendUint64(dst, uint64(s.taken))
}

// ReadStamp reads the Stamp that stored begins with. Too few bytes give the zero Stamp.
func ReadStamp(stored []byte) Stamp {
	if len(stored) < StampSize {
		return Stamp{}
	}
	word := binary.LittleEndian.Uint64
	return Stamp{epoch: word(stored), index: word(stored[8:]), taken: int64(word(stored[16:]))}
}

// Object is what a purge can name a stored response by.
type Object struct {
	// Tenant is store.KeyOf its name.
	Tenant uint64
	// Host is normalised, and has no port.
	Host []byte
	// Path is as the client asked, with its dot segments resolved. Its query is ignored.
	Path []byte
	// Tags are parted by commas or white space.
	Tags []byte
}
