package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	// glance is how often a node looks whether it leads, and a backup is due.
	glance = time.Second
	// retryAfter is the longest wait after a failure.
	retryAfter = 5 * time.Minute
)

// Why Store did not begin.
var (
	ErrNoDirectory = errors.New(`the policy names no directory for backups: PATCH /v1/policy with {"backup": {"directory": "/var/backups/lintel"}}`)
	ErrBusy        = errors.New("this node is already writing a backup")
)

// Run stores backups on the policy's schedule while this node leads, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	var tried time.Time // in case the cluster could not be told
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var (
			policy *pipeline.BackupPolicy
			record raftfsm.Backups
		)
		if leader, _ := k.Cluster.Replica.Leader(); leader != k.Cluster.Self() {
			continue
		}
		isDue := func() bool {
			err := k.Cluster.State.Read(func(v raftfsm.View) { policy, record = v.Policy().Backup, v.Backups() })
			next, scheduled := Next(policy, record)
			return err == nil && scheduled && !time.Now().Before(next) && time.Since(tried) >= min(time.Duration(policy.Every), retryAfter)
		}
		// A new leader may not yet have applied its predecessor's last backup.
		if isDue() && k.Cluster.Sync(ctx) == nil && isDue() {
			if _, err := k.Store(ctx, ""); errors.Is(err, errUntold) {
				tried = time.Now()
			}
		}
	}
}

// Next says when the schedule, if there is one, wants a backup. That may be long ago.
func Next(policy *pipeline.BackupPolicy, record raftfsm.Backups) (next time.Time, scheduled bool) {
	if policy == nil || policy.Every == 0 {
		return next, false
	}
	every := time.Duration(policy.Every)
	if record.Last != nil {
		next = record.Last.Time.Add(every)
	}
	if record.Failure != nil {
		if retry := record.Failure.Time.Add(min(every, retryAfter)); retry.After(next) {
			next = retry
		}
	}
	return next, true
}

var errUntold = errors.New("the cluster could not be told")

// Store writes a backup to the policy's directory on this node, drops those that are too old, and
// tells the cluster how it went.
func (k *Keeper) Store(ctx context.Context, author string) (raftfsm.Backup, error) {
	if !k.storing.TryLock() {
		return raftfsm.Backup{}, ErrBusy
	}
	defer k.storing.Unlock()
	var policy *pipeline.BackupPolicy
	if err := k.Cluster.State.Read(func(v raftfsm.View) { policy = v.Policy().Backup }); err != nil {
		return raftfsm.Backup{}, err
	}
	if policy == nil || policy.Directory == "" {
		return raftfsm.Backup{}, ErrNoDirectory
	}
	outcome := raftfsm.Backup{Time: time.Now().UTC(), Node: k.Node, Directory: policy.Directory}
	err := k.store(ctx, *policy, &outcome)
	if ctx.Err() != nil {
		return outcome, cmp.Or(err, ctx.Err())
	}
	if err != nil {
		outcome.Error = err.Error()
		k.Log.Error("a backup failed", "directory", policy.Directory, "error", err)
	}
	if _, untold := k.Cluster.Propose(ctx, raftfsm.Command{Backup: &outcome, Author: author}); untold != nil {
		k.Log.Warn("the outcome of a backup could not be recorded", "name", outcome.Name, "error", untold)
		return outcome, errors.Join(err, fmt.Errorf("%w: %w", errUntold, untold))
	}
	return outcome, err
}

func (k *Keeper) store(ctx context.Context, policy pipeline.BackupPolicy, outcome *raftfsm.Backup) error {
	dir := directory{path: policy.Directory, cluster: k.ClusterID()}
	if err := dir.prepare(k.DataDir); err != nil {
		return err
	}
	name := dir.nameAt(outcome.Time)
	size, err := Create(filepath.Join(dir.path, name), func(file io.Writer) error {
		counts, err := k.Write(ctx, file, Request{})
		outcome.Tenants = counts.Tenants
		return err
	})
	if err != nil {
		return err
	}
	outcome.Name, outcome.Size = name, size
	if err := dir.thin(policy.Keep, name); err != nil {
		return fmt.Errorf("%s was written, but older backups could not be deleted: %w", name, err)
	}
	return nil
}
