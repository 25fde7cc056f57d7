package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/urfave/cli/v2"

	"lintel/node/backup"
)

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "FILE", Before: takes(1, 1),
		Usage:       "take the cluster, or one tenant, back to a backup, as a guarded rollout",
		UsageText:   "lintel restore edge.backup --identity backup.key\nlintel restore edge.backup --tenant shop --dry-run",
		Description: "The backup is decrypted and checked here, so the private key never goes to the cluster.\nA whole restore deletes the tenants that the backup lacks.",
		Flags:       changeFlags(append(backupKeyFlags(), &cli.StringFlag{Name: "tenant", Usage: "restore only the tenant of this `NAME`"}, confirmFlag())...),
		Action:      online(restoreBackup),
	}
}

func restoreBackup(s *session) error {
	return withBackup(s.Context, func(file *os.File, keys backup.Keys) error {
		content, err := restorable(file, keys)
		if err != nil {
			return err
		}
		return s.carryOut(change{subject: "what the backup holds", method: http.MethodPost, path: "/v1/restore", query: s.query("tenant", "confirm"), body: content})
	})
}

// restorable checks a backup, and returns what to send. One that is sealed with a secret which is
// not at hand goes as it is, since the cluster may have that.
func restorable(file *os.File, keys backup.Keys) (io.Reader, error) {
	_, err := readBackup(file, keys)
	sealed := errors.Is(err, backup.ErrSealed) && len(keys.Secrets) == 0
	if err != nil && !sealed {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("a backup is checked before it is sent, so it must be a file and not a pipe: %w", err)
	}
	if sealed {
		return file, nil
	}
	return keys.Decrypt(file)
}
