package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/backup"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// maxRestoredShared bounds a backup's profiles and certificates, which are held until their users have come.
const maxRestoredShared = 1 << 30

// restorer streams a backup into the log as an import does: its parts change nothing until the commit.
type restorer struct {
	*change
	source *backup.Reader
	// only is the one tenant that is restored, or "".
	only string
	// shared holds the backup's own, which stand in for the cluster's.
	shared     shelf
	sharedSize int
}

func (a *API) restoreBackup(w http.ResponseWriter, r *http.Request) error {
	only := r.URL.Query().Get("tenant")
	if err := tenant.CheckName(only); err != nil && r.URL.Query().Has("tenant") {
		return badQuery(err.Error())
	}
	body, err := openBody(w, r, maxImportSize)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	source, err := backup.Keys{Secrets: a.Backups.Secrets()}.Open(body)
	if err != nil {
		return unusable(err)
	}
	change.Undoes, change.Note = true, "a restore of the backup of "+source.Header.Created.UTC().Format(time.RFC3339)
	re := &restorer{change: change, source: source, only: only, shared: shelf{}}
	defer re.dropFiles()
	if only == "" {
		err = re.gatherAll()
	} else {
		err = re.gatherOne(only)
	}
	if err != nil {
		re.discard()
		// Whatever was found wrong with a damaged backup, the damage is the cause.
		if damage := source.Finish(); damage != nil {
			return unusable(damage)
		}
		return err
	}
	return re.commit()
}

func unusable(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, backup.ErrEncrypted):
		return fail(http.StatusUnprocessableEntity, "encrypted_backup",
			"%v, and no cluster has the private one: use `lintel restore FILE --identity KEYFILE`, or send what `age -d -i KEYFILE FILE` writes", err)
	case errors.Is(err, backup.ErrSealed):
		return fail(http.StatusUnprocessableEntity, "encrypted_backup",
			"%v: start this cluster with that --secret, or use `lintel restore FILE --secret-file SECRETFILE`", err)
	}
	return fail(http.StatusUnprocessableEntity, "invalid_backup", "nothing was restored: %v", err)
}

// gatherAll proposes all that the backup has, and the deletion of every other tenant.
func (re *restorer) gatherAll() error {
	var (
		part []backup.Entry
		size int
	)
	for {
		entry, err := re.next()
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		// A part is of one kind, since each kind is tasted with the verdicts on the one before.
		if len(part) > 0 && (last || len(part) == partTenants || size >= partSize || tenant.Folder(entry.Name) != tenant.Folder(part[0].Name)) {
			if err := re.proposePart(part); err != nil {
				return err
			}
			part, size = nil, 0
		}
		if last {
			return errors.Join(re.proposePolicy(), re.deleteOthers())
		}
		part, size = append(part, entry), size+len(entry.Document)
	}
}

// isUsable reports whether a document can name the thing.
func isUsable(name string) bool {
	return tenant.IsShared(name) && tenant.Folder(name) != tenant.Issued && tenant.Folder(name) != tenant.Blocks
}

func (re *restorer) next() (backup.Entry, error) {
	entry, err := re.source.Next()
	if err == nil && isUsable(entry.Name) {
		if re.sharedSize += len(entry.Document); re.sharedSize > maxRestoredShared {
			err = fail(http.StatusRequestEntityTooLarge, "too_large", "a restore takes at most %d MiB of profiles and certificates", maxRestoredShared>>20)
		}
	}
	if err == nil && entry.FileSize > 0 {
		err = re.takeFile(entry.Name)
	}
	return entry, err
}

// takeFile passes over the datasets that a single tenant's restore would leave as they are.
func (re *restorer) takeFile(name string) error {
	var exists bool
	if err := re.api.Cluster.State.Read(func(v raftfsm.View) { exists = v.Wanted(name).Exists() }); err != nil || exists && re.only != "" {
		return err
	}
	return re.receiveFile(name, re.source.File())
}

func (re *restorer) proposePart(part []backup.Entry) error {
	// A certificate that the cluster has ordered itself is no older than the backup's.
	if err := re.api.Cluster.State.Read(func(v raftfsm.View) {
		part = slices.DeleteFunc(part, func(e backup.Entry) bool { return tenant.Folder(e.Name) == tenant.Issued && v.Wanted(e.Name).Exists() })
	}); err != nil {
		return err
	}
	proposals, err := re.judge(part)
	if err != nil {
		return err
	}
	for _, p := range proposals {
		// A large rollout admits its shared things first, which must not make their own users stale.
		p.If.Checked = 0
		re.Proposals = append(re.Proposals, p)
	}
	return re.stage(false)
}

// judge tastes entries, and shelves the shared things among them for those that follow.
func (re *restorer) judge(entries []backup.Entry) (proposals []raftfsm.Proposal, err error) {
	samples := make([]taster.Sample, len(entries))
	for i, entry := range entries {
		if tenant.Folder(entry.Name) == tenant.Datasets {
			if entry.Document, err = re.judgeFile(entry.Name, "in the backup, the "+called(entry.Name)); err != nil {
				return nil, err
			}
		}
		samples[i] = taster.Sample{Name: entry.Name, Purpose: taster.Readmit, Document: entry.Document}
	}
	verdicts, err := re.api.tasteWith(re.r.Context(), re.shared, samples)
	if err != nil {
		return nil, err
	}
	for i, verdict := range verdicts {
		if len(verdict.Errors) > 0 {
			return nil, invalid("in the backup, the "+called(entries[i].Name), verdict.Errors)
		}
		p := verdict.proposal(raftfsm.Precondition{})
		p.Fence = entries[i].Fence
		if proposals = append(proposals, p); isUsable(p.Tenant) {
			re.shared.put(p.Tenant, p.Document, p.Uses)
		}
	}
	return proposals, nil
}

// proposePolicy leaves out a freeze, which was of its moment.
func (re *restorer) proposePolicy() error {
	var (
		patch  pipeline.PolicyPatch
		faults tenant.Errors
	)
	if err := json.Unmarshal(re.source.Header.Policy, &patch); err != nil {
		return unusable(fmt.Errorf("the backup's policy cannot be read: %w", err))
	}
	patch.Check(func(field, message string) {
		faults = append(faults, tenant.FieldError{Path: field, Line: 1, Message: message})
	})
	if len(faults) > 0 {
		return invalid("the backup's policy", faults)
	}
	patch.Frozen, re.Policy = nil, &patch
	return re.api.sealACMEPolicy(&patch)
}

func (re *restorer) deleteOthers() error {
	if err := re.awaitStaged(); err != nil {
		return err
	}
	unstaged := make(map[string]bool, len(re.Proposals)) // as in a dry run
	for _, p := range re.Proposals {
		unstaged[p.Tenant] = true
	}
	others := func(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision] {
		return func(yield func(string, raftfsm.Revision) bool) {
			for name := range v.Tenants(after) {
				if !unstaged[name] && !v.IsStaged(re.Rollout, name) && !yield(name, raftfsm.Revision{}) {
					return
				}
			}
		}
	}
	if err := re.proposeAll(others, again); err != nil {
		return err
	}
	return re.stage(true)
}

// gatherOne proposes a tenant, and what it uses that the cluster lacks. What the cluster has stays
// as it is, since others may use it.
func (re *restorer) gatherOne(name string) error {
	kept := map[string]backup.Entry{}
	for {
		entry, err := re.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if entry.Name == name || isUsable(entry.Name) {
			kept[entry.Name] = entry
		}
	}
	if _, found := kept[name]; !found {
		return fail(http.StatusNotFound, string(raftfsm.NotFound), "the backup has no %s", called(name))
	}
	var needed []backup.Entry
	if err := re.api.Cluster.State.Read(func(v raftfsm.View) { needed = withLacking(v, kept, name) }); err != nil {
		return err
	}
	for one := range slices.Chunk(needed, 1) {
		proposals, err := re.judge(one)
		if err != nil {
			return err
		}
		proposals[0].If.Absent = one[0].Name != name
		re.Proposals = append(re.Proposals, proposals[0])
	}
	return nil
}

// withLacking takes an entry out of kept, and returns it after those that it uses and that do not exist.
func withLacking(v raftfsm.View, kept map[string]backup.Entry, name string) (needed []backup.Entry) {
	entry, found := kept[name]
	if !found {
		return nil
	}
	delete(kept, name)
	for _, used := range entry.Uses {
		if !v.Wanted(used).Exists() {
			needed = append(needed, withLacking(v, kept, used)...)
		}
	}
	return append(needed, entry)
}
