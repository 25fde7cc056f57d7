// Lintel is a self-hosted, multi-tenant edge in one static binary. Every
// process of a node is this program, started with another sub-command.
package main

import (
	"os"

	"lintel/node/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
