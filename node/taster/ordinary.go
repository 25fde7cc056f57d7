//go:build !variant

package taster

func (p palate) taste(sample Sample) Verdict { return p.tasteStocked(sample) }
