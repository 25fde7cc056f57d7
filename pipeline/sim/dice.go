package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// Above this many, requests are drawn from a normal curve and not one by one.
const drawnSingly = 60

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)+1))
}

// around is an exponentially distributed time.
func (d dice) around(mean time.Duration) time.Duration {
	return 1 + time.Duration(d.ExpFloat64()*float64(mean))
}

// arrivals is a Poisson count.
func (d dice) arrivals(mean float64) (n uint64) {
	if mean > drawnSingly {
		return d.normal(mean, mean)
	}
	for t := d.ExpFloat64(); t < mean; t += d.ExpFloat64() {
		n++
	}
	return n
}

// some is a binomial count.
func (d dice) some(of uint64, p float64) (n uint64) {
	if mean := float64(of) * p; p == 0 || of > drawnSingly {
		return min(of, d.normal(mean, mean*(1-p)))
	}
	for range of {
		if d.chance(p) {
			n++
		}
	}
	return n
}

func (d dice) normal(mean, variance float64) uint64 {
	return uint64(max(0, math.Round(mean+d.NormFloat64()*math.Sqrt(variance))))
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }
