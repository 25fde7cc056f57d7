package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/node"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:        "recover",
		Usage:       "make a stopped node a cluster of one, when the quorum is lost for good",
		UsageText:   "lintel recover --data-dir n1",
		Description: "Run it on one survivor only. Changes that had not reached that node are lost, and no other member can come back with its data.",
		Flags:       []cli.Flag{dataDirFlag()},
		Action: func(c *cli.Context) error {
			done, err := node.Recover(c.String("data-dir"))
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(c.App.Writer, "%s is now a cluster of one\n  tenants   %d\n  left out  %s\n  backup    %s\n"+
				"Start it as before. Then start the others with an empty --data-dir and --join.\n",
				done.Name, done.Tenants, cmp.Or(strings.Join(done.Dropped, ", "), "none"), done.Backup)
			return err
		},
	}
}
