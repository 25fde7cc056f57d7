package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/backup"
	"lintel/node/client"
)

func restoreCommand() *cli.Command {
	return takingFile(&cli.Command{
		Name:        "restore",
		Usage:       "take the cluster, or one tenant, back to a backup, as a guarded rollout",
		UsageText:   "lintel restore FILE --identity KEYFILE",
		Description: "The backup is decrypted and checked here, so the private key never goes to the cluster. A whole restore deletes the tenants that the backup lacks.",
		Flags: append(append(client.Flags(), backupKeyFlags()...),
			&cli.StringFlag{Name: "tenant", Usage: "restore only the tenant of this `NAME`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the plan, and change nothing"},
			&cli.UintFlag{Name: "confirm", Usage: "the `NUMBER` of tenants that it deletes, if they are many"},
			&cli.BoolFlag{Name: "wait", Value: true, Usage: "wait until the rollout has ended"},
		),
	}, restoreBackup)
}

func restoreBackup(c *cli.Context, path string) error {
	admin, err := client.From(c)
	if err != nil {
		return err
	}
	keys, err := backupKeys(c)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := restorable(file, keys)
	if err != nil {
		return err
	}
	query := url.Values{"confirm": {fmt.Sprint(c.Uint("confirm"))}, "dry_run": {fmt.Sprint(c.Bool("dry-run"))}}
	if c.IsSet("tenant") { // even if empty: `--tenant "$UNSET"` must not restore all
		query.Set("tenant", c.String("tenant"))
	}
	if c.Bool("wait") {
		query.Set("wait", "true")
	}
	response, err := admin.Do(c.Context, http.MethodPost, "/v1/restore?"+query.Encode(), content)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if c.Bool("dry-run") {
		_, err := io.Copy(c.App.Writer, response.Body)
		return err
	}
	return tellOfRestore(c.App.Writer, response.Body)
}

// restorable checks a backup, and returns what to send. One that is sealed with a secret which is
// not at hand goes as it is, since the cluster may have that.
func restorable(file *os.File, keys backup.Keys) (io.Reader, error) {
	_, err := readBackup(file, keys)
	sealed := errors.Is(err, backup.ErrSealed) && len(keys.Secrets) == 0
	if err != nil && !sealed {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil || sealed {
		return file, err
	}
	return keys.Decrypt(file)
}

func tellOfRestore(out io.Writer, answer io.Reader) error {
	var rollout api.Rollout
	if err := json.NewDecoder(answer).Decode(&rollout); err != nil {
		return fmt.Errorf("the restore was accepted, but the answer cannot be read: %w", err)
	}
	if !rollout.Changed {
		_, err := fmt.Fprintln(out, "nothing differs from the backup")
		return err
	}
	_, err := fmt.Fprintf(out, "rollout %s is %s; tenants, profiles and certificates changed: %d\n", rollout.ID, rollout.State, rollout.TenantCount)
	return err
}
