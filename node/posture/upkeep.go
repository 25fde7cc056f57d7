package posture

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"lintel/node/plural"
	"lintel/pipeline"
)

const (
	// maxBackupAge lets a daily backup be a little late.
	maxBackupAge = 26 * time.Hour
	maxDrillAge  = 90 * day
	// The schedule that is proposed to a cluster which has none.
	proposedEvery = pipeline.Duration(time.Hour)
	proposedKeep  = 48
)

func (f Facts) backup() Part {
	p := Part{Status: NotMet, Found: "The cluster has stored no backup. It does not know of those that were downloaded."}
	last, failure := f.Backups.Last, f.Backups.Failure
	if last != nil {
		age := f.Now.Sub(last.Time)
		p.Found = fmt.Sprintf("The last backup, of %s, was stored %s ago on %s; the limit is %s.", plural.Of(last.Tenants, "tenant"), span(age), last.Node, span(maxBackupAge))
		if age <= maxBackupAge && failure == nil {
			return Part{Status: Met, Found: p.Found}
		}
	}
	var policy pipeline.BackupPolicy
	if f.BackupPolicy != nil {
		policy = *f.BackupPolicy
	}
	p.Cost = "Room for the files, away from the nodes' disks."
	p.Fix, p.Commands = "Store one now.", []string{f.curl("POST", "/v1/backups")}
	if failure != nil {
		p.Found += fmt.Sprintf(" The latest attempt failed on %s: %s", failure.Node, failure.Error)
		p.Fix = "Mend that, and store one now."
	}
	if policy.Every == 0 || time.Duration(policy.Every) > maxBackupAge {
		p.Fix, p.Commands = "Store one every hour, beginning now.", f.scheduleBackups(policy)
	}
	return p
}

// scheduleBackups keeps what the policy has, since a PATCH replaces its backup whole.
func (f Facts) scheduleBackups(policy pipeline.BackupPolicy) (commands []string) {
	if policy.Directory == "" {
		policy.Directory, policy.Keep = "<BACKUP_DIR>", proposedKeep
	}
	if len(policy.Recipients) == 0 && !f.Secret {
		policy.Recipients, commands = []string{"<PUBLIC_KEY>"}, []string{"lintel backup keygen <IDENTITY_FILE>"}
	}
	policy.Every = proposedEvery
	return append(commands, f.curl("PATCH", "/v1/policy", "-d", quote(encode(pipeline.PolicyPatch{Backup: &policy}))))
}

// encode leaves the brackets of placeholders as they are.
func encode(patch pipeline.PolicyPatch) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(patch) // every field has a JSON form
	return strings.TrimSpace(text.String())
}

func (f Facts) drill() Part {
	p := Part{Status: NotMet, Found: "No drill is on record."}
	if d := f.Drill; d != nil {
		age, outcome := f.Now.Sub(d.Time), "failed"
		if d.Passed {
			outcome = "passed"
		}
		p.Found = fmt.Sprintf("The last drill, %q, %s %s ago; the limit is %s. It was recorded by %s.", d.Name, outcome, span(age), span(maxDrillAge), d.Author)
		if d.Passed && age <= maxDrillAge {
			return Part{Status: Met, Found: p.Found}
		}
	}
	p.Fix = "Rehearse the known outages on a throw-away cluster, and record what came of it. With --from BACKUP, your own tenants take part."
	p.Cost = "About five minutes of an otherwise idle machine. This cluster is not touched."
	p.Commands = []string{f.lintel("drill --all --record")}
	return p
}
