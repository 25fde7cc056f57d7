package shard

import "math/big"

// Odds are the exact chances that two given tenants, whose shards have the same width, are neighbours.
type Odds struct {
	Worker     *big.Rat // they share a worker, or more, on one given node
	Shard      *big.Rat // they share their whole shard on one given node
	EveryShard *big.Rat // they share it on every node
}

// OddsOf needs a width from 1 to workers, and at least one node.
func OddsOf(workers, width, nodes int) Odds {
	shards := choose(workers, width)
	overlapping := new(big.Int).Sub(shards, choose(workers-width, width))
	layouts := new(big.Int).Exp(shards, big.NewInt(int64(nodes)), nil)
	return Odds{
		Worker:     new(big.Rat).SetFrac(overlapping, shards),
		Shard:      new(big.Rat).SetFrac(big.NewInt(1), shards),
		EveryShard: new(big.Rat).SetFrac(big.NewInt(1), layouts),
	}
}

func choose(n, k int) *big.Int { return new(big.Int).Binomial(int64(n), int64(k)) }
