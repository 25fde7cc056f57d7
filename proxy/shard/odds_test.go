package shard

import (
	"fmt"
	"math/big"
	"testing"

	"lintel/cache/store"
)

// everyone fixes all tenants' widths.
type everyone int

func (e everyone) ShardSize(uint64) int { return int(e) }

func TestRealAssignmentsMatchTheOdds(t *testing.T) {
	for _, c := range []struct{ workers, width, nodes int }{{8, 1, 3}, {8, 2, 2}, {8, 3, 2}, {16, 4, 1}, {5, 3, 3}, {4, 2, 4}} {
		var nodes []Map
		for i := range c.nodes {
			nodes = append(nodes, New(fmt.Sprint("node-", i), c.workers).Sized(everyone(c.width)))
		}
		var worker, shard, everyShard int
		var a, b []int
		victim := store.KeyOf("victim")
		for i := range tenants {
			key, same := store.KeyOf(fmt.Sprint("tenant-", i)), 0
			for n, m := range nodes {
				a, b = m.Append(a[:0], victim), m.Append(b[:0], key)
				shared := common(a, b)
				same += shared / c.width
				if n == 0 {
					worker, shard = worker+min(shared, 1), shard+shared/c.width
				}
			}
			everyShard += same / c.nodes
		}
		check := func(what string, count int, chance *big.Rat) {
			p, _ := chance.Float64()
			checkShare(t, fmt.Sprintf("%+v: %s", c, what), count, p)
		}
		odds := OddsOf(c.workers, c.width, c.nodes)
		check("a worker", worker, odds.Worker)
		check("the shard", shard, odds.Shard)
		check("every shard", everyShard, odds.EveryShard)
	}
}
