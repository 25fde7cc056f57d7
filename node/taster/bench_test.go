package taster

import (
	"testing"

	"lintel/cache/fault"
)

func BenchmarkTaste(b *testing.B) {
	sample, p := good(1)[0], newPalate(fault.Injector{})
	for b.Loop() {
		if verdict := p.taste(sample); verdict.Errors != nil {
			b.Fatal(verdict.Errors)
		}
	}
}
