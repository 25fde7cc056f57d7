package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/urfave/cli/v2"

	"lintel/node/backup"
	"lintel/node/cli/screen"
	"lintel/node/client"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name: "backup", ArgsUsage: "FILE", Before: takes(1, 1),
		Usage:     "save the cluster's configuration in a new file, or verify one",
		UsageText: "lintel backup edge.backup\nlintel backup edge.backup --recipient \"$(lintel backup keygen backup.key)\"",
		Flags: append(client.Flags(),
			&cli.StringSliceFlag{Name: "recipient", Usage: "age public `KEY` to encrypt to; repeat it, or use commas", DefaultText: "the policy's, or else the cluster's secret"}, jsonFlag()),
		Action: online(downloadBackup),
		Subcommands: []*cli.Command{
			{
				Name: "verify", ArgsUsage: "FILE", Before: takes(1, 1),
				Usage:     "check a backup, without a cluster, and say what it holds",
				UsageText: "lintel backup verify edge.backup --identity backup.key",
				Flags:     append(backupKeyFlags(), jsonFlag()),
				Action:    verifyBackup,
			},
			{
				Name: "keygen", ArgsUsage: "KEYFILE", Before: takes(1, 1),
				Usage:     "write a new age private key to a file, and print its public key",
				UsageText: "lintel backup keygen backup.key",
				Action:    makeBackupKey,
			},
		},
	}
}

func downloadBackup(s *session) error {
	query := url.Values{}
	if s.IsSet("recipient") {
		// Checked here too, so that a private key given by mistake is not sent.
		if _, err := backup.ParseRecipients(list(s.Context, "recipient")); err != nil {
			return fmt.Errorf("--recipient: %w", err)
		}
		query.Set("recipient", strings.Join(list(s.Context, "recipient"), ","))
	}
	ctx, release := untilStopped(s.Context)
	defer release()
	path := s.Args().First()
	size, err := createFile(path, func(file io.Writer) error {
		response, err := s.admin.Do(ctx, http.MethodGet, "/v1/backup?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err := io.Copy(file, response.Body); err != nil {
			return fmt.Errorf("the backup broke off, and was not kept: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.show(struct {
		File string `json:"file"`
		Size int64  `json:"size"`
	}{path, size}, screen.Sprintf("wrote %s, %d bytes", path, size))
}

// createFile refuses "-", or `backup - > FILE` would seem to work, and leave no backup in FILE.
func createFile(path string, write func(io.Writer) error) (int64, error) {
	if path == "-" {
		return 0, errors.New("this does not go to standard output: name a new file")
	}
	return backup.Create(path, write)
}

func makeBackupKey(c *cli.Context) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	if _, err := createFile(c.Args().First(), func(file io.Writer) error {
		_, err := fmt.Fprintf(file, "# public key: %s\n%s\n", identity.Recipient(), identity)
		return err
	}); err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.App.Writer, identity.Recipient())
	return err
}

func backupKeyFlags() []cli.Flag {
	secret, secretFile := secretFlags("secret", "that the cluster had, if the backup had no recipient")
	return []cli.Flag{&cli.StringFlag{Name: "identity", Usage: "`KEYFILE` with the age private key that the backup is encrypted to"}, secret, secretFile}
}

func backupKeys(c *cli.Context) (keys backup.Keys, err error) {
	secret, err := readSecret(c, "secret")
	if err != nil {
		return keys, err
	}
	if secret != "" {
		keys.Secrets = []string{secret}
	}
	if !c.IsSet("identity") {
		return keys, nil
	}
	file, err := os.Open(c.String("identity"))
	if err != nil {
		return keys, fmt.Errorf("--identity: %w", err)
	}
	defer file.Close()
	if keys.Identities, err = age.ParseIdentities(file); err != nil {
		return keys, fmt.Errorf("--identity: %s is not a file of age private keys, which begin with AGE-SECRET-KEY-", file.Name())
	}
	return keys, nil
}

// readBackup reads a file to its end.
func readBackup(file *os.File, keys backup.Keys) (*backup.Reader, error) {
	source, err := keys.Open(file)
	if err == nil {
		err = source.Finish()
	}
	if err != nil {
		return nil, unreadableBackup(file, err)
	}
	return source, nil
}

// unreadableBackup names the file, and the flag that would open it.
func unreadableBackup(file *os.File, err error) error {
	switch {
	case errors.Is(err, backup.ErrEncrypted):
		err = fmt.Errorf("%w: name its private key's file with --identity", err)
	case errors.Is(err, backup.ErrSealed):
		err = fmt.Errorf("%w: give that with --secret-file", err)
	}
	return fmt.Errorf("%s: %w", file.Name(), err)
}

// withBackup opens the file that a command's argument names, with the keys that its flags name.
func withBackup(c *cli.Context, use func(*os.File, backup.Keys) error) error {
	keys, err := backupKeys(c)
	if err != nil {
		return err
	}
	file, err := os.Open(c.Args().First())
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file, keys)
}

func verifyBackup(c *cli.Context) error {
	return withBackup(c, func(file *os.File, keys backup.Keys) error {
		source, err := readBackup(file, keys)
		if err != nil {
			return err
		}
		h, out := source.Header, screen.New(c.App.Writer)
		if c.Bool("json") {
			return out.JSON(struct {
				backup.Header
				// Policy hides the header's, which may hold a secret.
				Policy json.RawMessage `json:"policy,omitempty"`
				Counts backup.Counts   `json:"counts"`
			}{Header: h, Counts: source.Counts})
		}
		out.Linef("%s is whole: %v, and the policy", file.Name(), source.Counts)
		out.Linef("made at %s by the node %q (lintel %q) of cluster %q, at log index %d, in format %d", h.Created.Format(time.RFC3339), h.Node, h.Version, h.Cluster, h.Index, h.Format)
		if h.Stale {
			out.Linef("it is stale: the node had no leader, so it may lack the latest changes")
		}
		return out.Err()
	})
}
