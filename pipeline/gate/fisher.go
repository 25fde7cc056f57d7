package gate

import "math"

// fisher is the one-sided p-value of Fisher's exact test: the chance that the
// suspect would get at least its share of all the errors if they fell at random.
// It is called only when the suspect errs more than the baseline, where the
// terms shrink from the first one on.
func fisher(suspect, baseline Counts) float64 {
	all := suspect.Plus(baseline)
	ways := logChoose(all.Requests, all.Errors)
	p := 0.0
	for errors := suspect.Errors; errors <= min(suspect.Requests, all.Errors); errors++ {
		term := math.Exp(logChoose(suspect.Requests, errors) + logChoose(baseline.Requests, all.Errors-errors) - ways)
		p += term
		if term <= p*1e-9 {
			break
		}
	}
	return p
}

func logChoose(n, k uint64) float64 {
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

func logFactorial(n uint64) float64 {
	result, _ := math.Lgamma(float64(n) + 1)
	return result
}
