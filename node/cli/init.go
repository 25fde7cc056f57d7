package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/node"
	"lintel/node/client"
)

func initCommand() *cli.Command {
	secret, secretFile := secretFlags("secret", "that all nodes share")
	return &cli.Command{
		Name:        "init",
		Usage:       "prepare the first machine of a cluster, once",
		UsageText:   "lintel init --data-dir /var/lib/lintel --cluster 10.0.0.1:7401",
		Description: "It makes the cluster secret and the admin token, unless they are given, and keeps them in the data directory.",
		Flags: append([]cli.Flag{
			dataDirFlag(),
			&cli.StringFlag{Name: "cluster", EnvVars: variable("cluster"), Usage: "`ADDRESS` that the node will listen on for other nodes", Value: "0.0.0.0:" + strconv.Itoa(node.DefaultClusterPort)},
			&cli.StringFlag{Name: "advertise", EnvVars: variable("advertise"), Usage: "`ADDRESS` at which they will reach it", DefaultText: "--cluster"},
			secret,
			secretFile,
		}, client.TokenFlags()...),
		Action: runInit,
	}
}

func runInit(c *cli.Context) error {
	secret, err := readSecret(c, "secret")
	if err != nil {
		return err
	}
	token, err := client.Token(c)
	if err != nil {
		return err
	}
	founding := node.Founding{DataDir: c.String("data-dir"), Cluster: c.String("cluster"), Advertise: c.String("advertise"), Secret: secret, AdminToken: token}
	founder, err := node.Init(founding)
	if err == nil {
		printNextSteps(c.App.Writer, founding, founder)
	}
	return err
}

// printNextSteps names files, so that no secret lands in a shell's history or a process listing.
func printNextSteps(w io.Writer, asked node.Founding, f node.Founder) {
	host, port, _ := net.SplitHostPort(asked.Cluster)
	address, advertise, note := f.Address.String(), asked.Advertise, ""
	if f.NoAddress != nil {
		address, note = "HOST:"+port, fmt.Sprintf("Fill in HOST below. %v.\n\n", f.NoAddress)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		advertise = cmp.Or(advertise, address)
	}
	start := "lintel node --data-dir " + shellWord(f.DataDir) + " --cluster " + shellWord(asked.Cluster)
	if advertise != "" {
		start += " --advertise " + shellWord(advertise)
	}
	listen := " --cluster 0.0.0.0:" + port
	if f.Address.Addr().IsLoopback() {
		listen = ""
	}
	secret, token := shellWord(f.SecretFile), shellWord(f.TokenFile)
	fmt.Fprintf(w, `The cluster secret is in %s
The admin token is in    %s
Keep a copy of both somewhere safe.

%sStart this node:
  %s

Copy both files to each other machine, and there join it:
  lintel node --join %s%s --secret-file %[1]s --admin-token-file %[2]s
`, secret, token, note, start, shellWord(address), listen)
}

func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./:-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
