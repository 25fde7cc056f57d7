package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/depot"
	"lintel/raftfsm"
)

// cargo is the datasets' files that come with a change. They wait on this node's disk, and go into
// the log only when nothing else stands in the change's way.
type cargo struct {
	intake   *depot.Intake
	received int                     // bytes
	uploads  map[string]depot.Upload // by dataset
	leased   map[string]bool         // digests
}

// receiveFile is to be followed by dropFiles.
func (c *change) receiveFile(name string, file io.Reader) (err error) {
	if c.intake == nil {
		if c.intake, err = c.api.Depot.Open(); err != nil {
			return err
		}
		c.uploads, c.leased = map[string]depot.Upload{}, map[string]bool{}
	}
	upload, err := c.intake.Receive(file)
	if c.uploads[name], c.received = upload, c.received+upload.Size; err == nil && c.received > raftfsm.MaxFilesSize {
		return fail(http.StatusRequestEntityTooLarge, "too_large", "all datasets together may have %d MiB", raftfsm.MaxFilesSize>>20)
	}
	return err
}

// judgeFile returns the manifest of a file that has been received. One that is wanted already is not tasted again.
func (c *change) judgeFile(name, what string) (manifest []byte, err error) {
	upload, received := c.uploads[name]
	if !received {
		return nil, invalid(what, tenant.Errors{{Line: 1, Message: "its file is missing"}})
	}
	if err := c.api.Cluster.State.Read(func(v raftfsm.View) {
		if wanted := v.Wanted(name); wanted.File == upload.Digest {
			manifest = v.Document(name, wanted.Number)
		}
	}); err != nil || manifest != nil {
		return manifest, err
	}
	summary, err := c.api.Cluster.Judge(c.r.Context(), upload)
	if refusal, ok := errors.AsType[*depot.Refusal](err); ok {
		p := fail(http.StatusUnprocessableEntity, "invalid_document", "%s is not valid, and nothing was stored: %v", what, refusal)
		p.Errors = refusal.Faults
		p.Errors[0].Line = max(p.Errors[0].Line, 1)
		return nil, p
	} else if err != nil {
		return nil, err
	}
	return json.Marshal(tenant.Manifest{Kind: summary.Kind, Size: upload.Size, SHA256: upload.Digest, Entries: summary.Entries})
}

// sendFiles puts in the log those that the change needs, unless it is going to be refused.
func (c *change) sendFiles() error {
	if len(c.uploads) == 0 {
		return nil
	}
	var needed []depot.Upload
	if err := c.api.Cluster.State.Read(func(v raftfsm.View) {
		sifting := v.Sift(c.Change)
		for name, upload := range c.uploads {
			isAccepted := slices.ContainsFunc(sifting.Accepted, func(p raftfsm.Proposal) bool { return p.Tenant == name })
			if isAccepted && !sifting.Refused || v.IsStaged(c.Rollout, name) {
				needed = append(needed, upload)
			}
		}
	}); err != nil {
		return err
	}
	for _, upload := range needed {
		if err := c.sendFile(upload); err != nil {
			return err
		}
	}
	return nil
}

// sendFile has one part on its way at a time, so other entries get in between. It skips what the
// state has, but for the first part, which takes the lease.
func (c *change) sendFile(upload depot.Upload) error {
	file, err := os.Open(upload.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	c.leased[upload.Digest] = true
	for offset := 0; offset < upload.Size; {
		part := raftfsm.FilePart{Digest: upload.Digest, Size: upload.Size, Offset: offset, Data: make([]byte, min(raftfsm.FilePartSize, upload.Size-offset))}
		if _, err := file.ReadAt(part.Data, int64(offset)); err != nil {
			return fmt.Errorf("cannot read the upload back: %w", err)
		}
		result, err := c.api.propose(c.r, raftfsm.Command{FilePart: &part})
		if err != nil {
			return err
		}
		if result.Refused {
			return refused(result.Rejections)
		}
		if err := c.api.Cluster.State.Read(func(v raftfsm.View) { offset = max(offset+len(part.Data), v.File(upload.Digest).Stored) }); err != nil {
			return err
		}
	}
	return nil
}

// dropFiles frees this node's disk, and the state of whatever no revision has come to need. If it
// cannot, the leases run out. Calling it again does nothing.
func (c *change) dropFiles() {
	if c.intake != nil {
		c.intake.Close()
	}
	if len(c.leased) > 0 {
		_, _ = c.api.Cluster.Propose(context.WithoutCancel(c.r.Context()), raftfsm.Command{EndLeases: slices.Sorted(maps.Keys(c.leased))})
	}
	c.cargo = cargo{}
}
