package raftfsm

import (
	"cmp"
	"fmt"
	"time"

	"lintel/pipeline"
)

// backups has one record, under backupsKey.
const backups table[Backups] = "backups"

const backupsKey = "backups"

// Backup is what came of an attempt to store one. It has a Name if a file was written.
type Backup struct {
	// Time is when it was made.
	Time time.Time `json:"time"`
	// Node is the name of the one that made it.
	Node string `json:"node"`
	// Directory is where, on that node.
	Directory string `json:"directory"`
	// Name is the file's.
	Name string `json:"name,omitempty"`
	// Size is the file's, in bytes.
	Size int64 `json:"size,omitempty"`
	// Tenants counts those in it.
	Tenants int `json:"tenants"`
	// Error says what went wrong.
	Error string `json:"error,omitempty"`
}

// Backups is the record of those stored in the policy's directory.
type Backups struct {
	// Last is the latest that was stored.
	Last *Backup `json:"last"`
	// Failure is the latest attempt, if that failed.
	Failure *Backup `json:"failure"`
	// Failures counts the attempts that have failed.
	Failures uint64 `json:"failures"`
}

// Backups returns the record.
func (v View) Backups() Backups {
	record, _ := backups.get(v.txn, []byte(backupsKey))
	return record
}

// HasSecrets reports whether a revision's document holds any.
func (v View) HasSecrets(tenant string, number uint64) bool {
	return views.get(v.txn, revisionKey(tenant, number)) != nil
}

// hasPolicy reports whether the policy has ever been set.
func (v View) hasPolicy() bool { return blobs(policies).get(v.txn, []byte(policyKey)) != nil }

// Err says why a read so far has failed, if one has.
func (v View) Err() error { return v.txn.err }

// Hold is Read for a reader that takes long, and may wait. Entries are applied meanwhile, but the pages
// that they free are not reused, and both a snapshot from the leader and Close wait for it.
func (s *State) Hold(read func(View) error) error {
	s.file.RLock()
	bolt, err := s.db.Begin(false)
	s.file.RUnlock()
	if err != nil {
		return err
	}
	defer func() { _ = bolt.Rollback() }() // it wrote nothing
	t := &txn{bolt: bolt}
	if err := read(View{t}); err != nil {
		return err
	}
	return t.err
}

func (a *applier) noteBackup(b Backup) {
	record := a.Backups()
	if latest := cmp.Or(record.Failure, record.Last); latest != nil && latest.Time.Equal(b.Time) {
		return
	}
	if record.Failure = nil; b.Name != "" {
		record.Last = &b
		a.tell(Event{Type: "backup", Message: fmt.Sprintf("the node %s wrote %s in %s; tenants %d", b.Node, b.Name, b.Directory, b.Tenants)})
	}
	if b.Error != "" {
		record.Failure = &b
		record.Failures++
		a.tell(Event{Type: "backup_failed", Message: fmt.Sprintf("on the node %s: %s", b.Node, b.Error)})
	}
	backups.put(a.txn, []byte(backupsKey), record)
}

// restorePolicy takes a backup's policy, but not over one that somebody has chosen.
func (a *applier) restorePolicy(patch *pipeline.PolicyPatch) {
	if patch != nil && !a.hasPolicy() {
		policies.put(a.txn, []byte(policyKey), a.Policy().With(*patch))
		a.tell(Event{Type: "policy", Message: a.Policy().String() + "; from a backup"})
		a.noteACMEPolicy(patch)
	}
}
