// Lintel is a self-hosted, multi-tenant edge in one static binary. Every
// process of a node is this program, started with another sub-command.
package main

import (
	"fmt"
	"os"

	"lintel/node/cli"
)

func main() {
	if err := cli.App().Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "lintel:", err)
		os.Exit(cli.ExitCode(err))
	}
}
