package pipeline

import (
	"fmt"
	"path/filepath"
	"time"
)

const minBackupInterval = Duration(time.Second)

// BackupPolicy says where a cluster keeps its backups, and who can read them.
type BackupPolicy struct {
	// Directory is an absolute path, on the node that stores a backup.
	Directory string `json:"directory,omitempty"`
	// Recipients are age public keys.
	Recipients []string `json:"recipients,omitempty"`
	// Every is 0 for backups on demand only.
	Every Duration `json:"every,omitempty"`
	// Keep is how many stay in the directory; 0 is all.
	Keep int `json:"keep,omitempty"`
}

func (b *BackupPolicy) String() string {
	if b == nil {
		return "none"
	}
	return fmt.Sprintf("{directory %q, recipients %.24q, every %v, keep %d}", b.Directory, b.Recipients, b.Every, b.Keep)
}

func (b *BackupPolicy) check(complain func(field, message string)) {
	switch {
	case b == nil:
	case b.Directory == "" && (b.Every != 0 || b.Keep != 0):
		complain("backup", "every and keep need a directory; backup is replaced whole, so give all its fields")
	case b.Directory != "" && !filepath.IsAbs(b.Directory):
		complain("backup", fmt.Sprintf("directory must be an absolute path, not %q", b.Directory))
	case b.Every != 0 && b.Every < minBackupInterval:
		complain("backup", fmt.Sprintf("every must be at least %v, not %v", minBackupInterval, b.Every))
	case b.Keep < 0:
		complain("backup", fmt.Sprintf("keep must be a number of backups, or 0 for all, not %d", b.Keep))
	}
}

// with returns the policy after a patch, which replaces it whole. An empty one removes it.
func (b *BackupPolicy) with(patch *BackupPolicy) *BackupPolicy {
	switch {
	case patch == nil:
		return b
	case patch.Directory == "" && len(patch.Recipients) == 0:
		return nil
	}
	return patch
}
