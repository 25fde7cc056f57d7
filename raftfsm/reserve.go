package raftfsm

import "os"

// reserveSize is the disk that the log and the state each hold beyond their end. The blocks belong
// to those files, so nothing else that fills the disk can take them.
const reserveSize = 4 << 20

// reserve keeps that room behind one file, as it grows or is replaced.
type reserve struct {
	path string
	held os.FileInfo // the file, when the room was last made
}

// renew may fail, as on a full disk, and tries again the next time.
func (r *reserve) renew() {
	info, err := os.Stat(r.path)
	if err != nil || r.held != nil && os.SameFile(info, r.held) && info.Size() == r.held.Size() {
		return
	}
	if allocate(r.path, info.Size()+reserveSize) == nil {
		r.held = info
	}
}
