package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/urfave/cli/v2"

	"lintel/node/backup"
	"lintel/node/client"
)

func backupCommand() *cli.Command {
	return takingFile(&cli.Command{
		Name:      "backup",
		Usage:     "save the cluster's configuration in a new file, or verify one",
		UsageText: "lintel backup FILE --recipient age1…",
		Flags: append(client.Flags(),
			&cli.StringSliceFlag{Name: "recipient", Usage: "age public `KEY` to encrypt to; repeat it, or use commas", DefaultText: "the policy's, or else the cluster's secret"}),
		Subcommands: []*cli.Command{
			takingFile(&cli.Command{
				Name:      "verify",
				Usage:     "check a backup, without a cluster, and say what it holds",
				UsageText: "lintel backup verify FILE --identity KEYFILE",
				Flags:     backupKeyFlags(),
			}, verifyBackup),
			takingFile(&cli.Command{
				Name:      "keygen",
				Usage:     "write a new age private key to a file, and print its public key",
				UsageText: "lintel backup keygen KEYFILE",
			}, makeBackupKey),
		},
	}, downloadBackup)
}

// takingFile completes a command whose one argument is a file. The library stops reading flags there.
func takingFile(command *cli.Command, action func(c *cli.Context, path string) error) *cli.Command {
	command.OnUsageError, command.HideHelpCommand = usageError, true
	command.Action = func(c *cli.Context) error {
		if !c.Args().Present() {
			return usageError(c, errors.New("name a file"), true)
		}
		if err := setFlags(c, c.Args().Tail()); err != nil {
			return usageError(c, err, true)
		}
		return action(c, c.Args().First())
	}
	return command
}

func setFlags(c *cli.Context, words []string) error {
	for i := 0; i < len(words); i++ {
		written, value, hasValue := strings.Cut(words[i], "=")
		name := strings.TrimLeft(written, "-")
		at := slices.IndexFunc(c.Command.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
		if at < 0 || name == written || c.Command.Flags[at] == cli.HelpFlag {
			return fmt.Errorf("unexpected argument %q", written)
		}
		switch _, isSwitch := c.Command.Flags[at].(*cli.BoolFlag); {
		case hasValue:
		case isSwitch:
			value = "true"
		case i+1 == len(words):
			return fmt.Errorf("%s needs a value", written)
		default:
			i++
			value = words[i]
		}
		if err := c.Set(name, value); err != nil {
			return fmt.Errorf("%s: %w", written, err)
		}
	}
	return nil
}

func downloadBackup(c *cli.Context, path string) error {
	api, err := client.From(c)
	if err != nil {
		return err
	}
	query := url.Values{}
	if c.IsSet("recipient") {
		// Checked here too, so that a private key given by mistake is not sent.
		if _, err := backup.ParseRecipients(list(c, "recipient")); err != nil {
			return fmt.Errorf("--recipient: %w", err)
		}
		query.Set("recipient", strings.Join(list(c, "recipient"), ","))
	}
	ctx, release := untilStopped(c)
	defer release()
	size, err := backup.Create(path, func(file io.Writer) error {
		response, err := api.Do(ctx, http.MethodGet, "/v1/backup?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.Header.Get("Lintel-Stale") != "" {
			fmt.Fprintln(c.App.ErrWriter, "warning: the node has no leader, so the backup may lack the latest changes")
		}
		if _, err := io.Copy(file, response.Body); err != nil {
			return fmt.Errorf("the backup broke off, and was not kept: %w", err)
		}
		return nil
	})
	if err == nil {
		fmt.Fprintf(c.App.Writer, "wrote %s, %d bytes\n", path, size)
	}
	return err
}

func makeBackupKey(c *cli.Context, path string) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	if _, err := backup.Create(path, func(file io.Writer) error {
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
	switch {
	case err == nil:
		return source, nil
	case errors.Is(err, backup.ErrEncrypted):
		err = fmt.Errorf("%w: name its private key's file with --identity", err)
	case errors.Is(err, backup.ErrSealed):
		err = fmt.Errorf("%w: give that with --secret-file", err)
	}
	return nil, fmt.Errorf("%s: %w", file.Name(), err)
}

func verifyBackup(c *cli.Context, path string) error {
	keys, err := backupKeys(c)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	source, err := readBackup(file, keys)
	if err != nil {
		return err
	}
	h := source.Header
	fmt.Fprintf(c.App.Writer, "%s is whole: %v, and the policy\nmade at %s by the node %q (lintel %q) of cluster %q, at log index %d, in format %d\n",
		path, source.Counts, h.Created.Format(time.RFC3339), h.Node, h.Version, h.Cluster, h.Index, h.Format)
	if h.Stale {
		fmt.Fprintln(c.App.Writer, "it is stale: the node had no leader, so it may lack the latest changes")
	}
	return nil
}
