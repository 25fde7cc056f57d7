package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"lintel/node/master"
	"lintel/proxy/shard"
)

const (
	defaultShardNodes = 3
	maxShardNodes     = 1000
	// maxFractionSize is the longest exact fraction that is shown to people. JSON has them all.
	maxFractionSize = 40
)

func shardsCommand() *cli.Command {
	return &cli.Command{
		Name:  "shards",
		Usage: "show the chance that two tenants share a worker, a shard, or every shard",
		UsageText: "lintel shards --workers 8 --shard-size 2 --nodes 5\n" +
			"lintel shards --workers 16 --json",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "workers", Usage: "`NUMBER` of workers on each node", Value: minDefaultWorkers},
			&cli.IntFlag{Name: "shard-size", Usage: "`NUMBER` of them in a tenant's shard", Value: shard.DefaultSize},
			&cli.IntFlag{Name: "nodes", Usage: "`NUMBER` of nodes", Value: defaultShardNodes},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: runShards,
	}
}

// chance is a probability. Its decimal form may be too small for a float64, and so is kept as text.
type chance struct {
	Probability json.Number `json:"probability"`
	Exact       string      `json:"exact"`
}

func chanceOf(r *big.Rat) chance {
	return chance{json.Number(new(big.Float).SetPrec(64).SetRat(r).Text('g', 6)), r.RatString()}
}

type shardsReport struct {
	Workers    int    `json:"workers"`
	ShardSize  int    `json:"shard_size"`
	Nodes      int    `json:"nodes"`
	Worker     chance `json:"share_worker"`
	Shard      chance `json:"share_shard"`
	EveryShard chance `json:"share_every_shard"`
}

func runShards(c *cli.Context) error {
	r := shardsReport{Workers: c.Int("workers"), ShardSize: c.Int("shard-size"), Nodes: c.Int("nodes")}
	if !c.IsSet("shard-size") {
		r.ShardSize = min(r.ShardSize, r.Workers)
	}
	switch {
	case r.Workers < 1 || r.Workers > master.MaxWorkers:
		return fmt.Errorf("--workers must be from 1 to %d, not %d", master.MaxWorkers, r.Workers)
	case r.ShardSize < 1 || r.ShardSize > r.Workers:
		return fmt.Errorf("--shard-size must be from 1 to --workers (%d), not %d", r.Workers, r.ShardSize)
	case r.Nodes < 1 || r.Nodes > maxShardNodes:
		return fmt.Errorf("--nodes must be from 1 to %d, not %d", maxShardNodes, r.Nodes)
	}
	odds := shard.OddsOf(r.Workers, r.ShardSize, r.Nodes)
	r.Worker, r.Shard, r.EveryShard = chanceOf(odds.Worker), chanceOf(odds.Shard), chanceOf(odds.EveryShard)
	if c.Bool("json") {
		return json.NewEncoder(c.App.Writer).Encode(r)
	}
	return r.print(c.App.Writer)
}

func (r shardsReport) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Workers: %d. Shard size: %d. Nodes: %d.\nThe chance that two given tenants share\n", r.Workers, r.ShardSize, r.Nodes)
	row := func(what string, c chance) {
		fmt.Fprintf(w, "  %s\t%s", what, c.Probability)
		if len(c.Exact) <= maxFractionSize {
			fmt.Fprintf(w, "\t%s", c.Exact)
		}
		fmt.Fprintln(w)
	}
	row("a worker, on one node", r.Worker)
	row("the whole shard, on one node", r.Shard)
	row("every shard, on all nodes", r.EveryShard)
	return w.Flush()
}
