package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"sync"
	"time"

	"filippo.io/age"

	"lintel/cache/tenant"
	"lintel/cache/vault"
	"lintel/node/acme"
	"lintel/node/build"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// maxDuration bounds how long a backup holds its view of the state.
const maxDuration = 15 * time.Minute

// ErrUnprotected refuses a backup that would show secrets to whoever has it.
var ErrUnprotected = errors.New("there is nothing to encrypt the backup with: give an age public key, as ?recipient= or in the policy's " +
	"backup.recipients (`lintel backup keygen FILE` makes one), or run the cluster with --secret")

// ErrNotReady refuses a backup of a node that is still joining.
var ErrNotReady = errors.New("this node does not have the cluster's state yet")

// Keeper makes a node's backups.
type Keeper struct {
	Cluster       *cluster.Cluster
	Node, DataDir string
	// ClusterID returns "" until the node has joined.
	ClusterID func() string
	Vault     func() (*vault.Key, error)
	// Secrets returns the cluster's: none, one, or in a rotation two, the newest first.
	Secrets func() []string
	Log     *slog.Logger

	storing sync.Mutex
}

// Request says how a backup is to be made.
type Request struct {
	// Recipients take the place of the policy's.
	Recipients []age.Recipient
	Stale      bool
}

// Write streams one consistent view of the state. If it cannot begin, it writes nothing.
func (k *Keeper) Write(ctx context.Context, out io.Writer, request Request) (counts Counts, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxDuration, fmt.Errorf("the backup took more than %v", maxDuration))
	defer cancel()
	header := Header{Created: time.Now().UTC(), Node: k.Node, Version: build.Version(), Stale: request.Stale}
	header.Cluster = k.ClusterID()
	key, err := k.Vault()
	if err != nil {
		return counts, fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	err = k.Cluster.State.Hold(func(v raftfsm.View) error {
		// An empty backup, taken for the cluster's, would delete every tenant.
		if self, _ := v.Node(k.Cluster.Self()); self.Ring == ring.None && !self.Witness {
			return ErrNotReady
		}
		recipients, err := k.recipients(v, request)
		if err != nil {
			return err
		}
		if len(recipients) == 0 {
			counts, err = copyState(ctx, out, header, v, key)
			return err
		}
		encrypted, err := age.Encrypt(out, recipients...)
		if err != nil {
			return err
		}
		if counts, err = copyState(ctx, encrypted, header, v, key); err != nil {
			return err
		}
		return encrypted.Close()
	})
	return counts, err
}

// recipients gives none only if there is nothing to encrypt with, and nothing to hide.
func (k *Keeper) recipients(v raftfsm.View, request Request) ([]age.Recipient, error) {
	switch policy, secrets := v.Policy().Backup, k.Secrets(); {
	case len(request.Recipients) > 0:
		return request.Recipients, nil
	case policy != nil && len(policy.Recipients) > 0:
		return ParseRecipients(policy.Recipients)
	case len(secrets) > 0:
		return sealWith(secrets[0])
	case v.Policy().ACME.External() != nil:
		return nil, fmt.Errorf("the policy holds a secret, and %w", ErrUnprotected)
	}
	for name, revision := range wanted(v) {
		if v.HasSecrets(name, revision.Number) {
			return nil, fmt.Errorf("the %s %q holds a secret, and %w", tenant.Noun(name), tenant.ShortName(name), ErrUnprotected)
		}
	}
	return nil, nil
}

// wanted yields all that exists, in the format's order. Wanted revisions, unlike complete ones,
// always fit each other, and include every change that has been acknowledged.
func wanted(v raftfsm.View) iter.Seq2[string, raftfsm.Revision] {
	return func(yield func(string, raftfsm.Revision) bool) {
		for _, all := range []iter.Seq2[string, raftfsm.Revision]{v.Shared(tenant.Certificates, ""), v.Shared(tenant.Datasets, ""), v.Shared(tenant.Issued, ""), v.Shared(tenant.Profiles, ""), v.Shared(tenant.Blocks, ""), v.Tenants("")} {
			for name, revision := range all {
				if !yield(name, revision) {
					return
				}
			}
		}
	}
}

func copyState(ctx context.Context, out io.Writer, header Header, v raftfsm.View, key *vault.Key) (_ Counts, err error) {
	header.Index = v.Applied()
	policy := v.Policy()
	if external := policy.ACME.External(); external != nil {
		plain, err := acme.OpenHMACKey(key, external.HMACKey)
		if err != nil {
			return Counts{}, fmt.Errorf("cannot read the policy: %w", err)
		}
		policy.ACME = policy.ACME.WithHMACKey(plain)
	}
	if header.Policy, err = json.Marshal(policy); err != nil {
		return Counts{}, err
	}
	w, err := newWriter(out, header)
	if err != nil {
		return Counts{}, err
	}
	for name, revision := range wanted(v) {
		document, err := key.Open(v.Document(name, revision.Number))
		if err != nil {
			return Counts{}, fmt.Errorf("cannot read %s: %w", name, err)
		}
		entry := Entry{Name: name, Revision: revision.Number, Uses: revision.Uses, Fence: revision.Fence, Document: document}
		if revision.File != "" {
			entry.FileSize = v.File(revision.File).Size
		}
		if err := errors.Join(context.Cause(ctx), w.add(entry)); err != nil {
			return Counts{}, err
		}
		if revision.File != "" {
			if err := v.CopyFile(fileWriter{w}, revision.File); err != nil {
				return Counts{}, fmt.Errorf("cannot copy %s: %w", name, err)
			}
		}
	}
	// A damaged record reads as none, and a backup that lacks it must not end as a whole one does.
	if err := v.Err(); err != nil {
		return Counts{}, err
	}
	return w.counts, w.finish()
}
