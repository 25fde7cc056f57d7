package raftfsm

import "errors"

// allocate fails: APFS copies on write, so blocks that a file holds promise it no room.
func allocate(string, int64) error { return errors.ErrUnsupported }
