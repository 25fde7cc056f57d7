package gate

import "math"

// fisher is the one-sided p-value of Fisher's exact test: the chance that the
// suspect would get at least its share of all the bad requests if they fell at random.
// It is called only when the suspect does worse than the baseline, where the
// terms shrink from the first one on.
func fisher(suspect, baseline share) float64 {
	all := share{suspect.bad + baseline.bad, suspect.of + baseline.of}
	ways := logChoose(all.of, all.bad)
	p := 0.0
	for bad := suspect.bad; bad <= min(suspect.of, all.bad); bad++ {
		term := math.Exp(logChoose(suspect.of, bad) + logChoose(baseline.of, all.bad-bad) - ways)
		p += term
		if term <= p*1e-9 {
			break
		}
	}
	return min(p, 1)
}

func logChoose(n, k uint64) float64 {
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

func logFactorial(n uint64) float64 {
	result, _ := math.Lgamma(float64(n) + 1)
	return result
}
