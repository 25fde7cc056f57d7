package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/credential"
)

const rotationPoll = 250 * time.Millisecond

// secretFlags are --NAME and --NAME-file.
func secretFlags(name, purpose string) (text, file cli.Flag) {
	// Without DefaultText, the help could show the variable's value.
	text = &cli.StringFlag{Name: name, EnvVars: variable(name), Usage: fmt.Sprintf("`TEXT` of %d characters or more %s", credential.MinLength, purpose), DefaultText: "none"}
	file = &cli.StringFlag{Name: name + "-file", EnvVars: variable(name + "-file"), Usage: "`FILE` that holds it, which keeps it out of process listings"}
	return text, file
}

func readSecret(c *cli.Context, name string) (string, error) {
	text, file := c.String(name), c.String(name+"-file")
	// An unset shell variable must not leave a node open.
	if text == "" && file == "" && (c.IsSet(name) || c.IsSet(name+"-file")) {
		return "", fmt.Errorf("--%s or --%[1]s-file is given, but empty", name)
	}
	secret, err := credential.Read("--"+name, text, file)
	if err == nil {
		credential.WarnIfExposed(slog.New(slog.NewTextHandler(c.App.ErrWriter, nil)), file)
	}
	return secret, err
}

func rotateSecretCommand() *cli.Command {
	secret, secretFile := secretFlags("new-secret", "to move to")
	return &cli.Command{
		Name:        "rotate-secret",
		Usage:       "move a running cluster to a new secret",
		UsageText:   "lintel rotate-secret --new-secret-file new-secret",
		Description: "It waits for members that are down. If it is interrupted, the rotation goes on; run it again to follow that.",
		Flags:       append([]cli.Flag{secret, secretFile}, client.Flags()...),
		Action:      rotateSecret,
	}
}

func rotateSecret(c *cli.Context) error {
	secret, err := readSecret(c, "new-secret")
	if err != nil {
		return err
	}
	if secret == "" {
		return errors.New("give --new-secret-file or --new-secret: `openssl rand -hex 32` makes one")
	}
	admin, err := client.From(c)
	if err != nil {
		return err
	}
	for begun, said := false, ""; ; begun = true {
		rotation, err := client.SendJSON[api.Rotation](c.Context, admin, http.MethodPut, "/v1/cluster/secret", api.RotationRequest{Secret: secret})
		waitingFor := rotation.WaitingFor
		// Once it has begun, an election or a restart only delays it.
		if problem, ok := errors.AsType[*client.Problem](err); ok && begun && problem.Status == http.StatusServiceUnavailable {
			waitingFor, err = problem.Detail, nil
		}
		switch {
		case err != nil:
			return err
		case rotation.State == "complete":
			fmt.Fprintln(c.App.Writer, "Every member uses the new secret, and no other. Now put it in each node's --secret-file or --secret.")
			return nil
		case waitingFor != "" && waitingFor != said:
			said = waitingFor
			fmt.Fprintln(c.App.Writer, "waiting:", waitingFor)
		}
		time.Sleep(rotationPoll)
	}
}
