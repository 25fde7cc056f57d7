package taster

import (
	"testing"

	"lintel/cache/fault"
)

func BenchmarkTaste(b *testing.B) {
	sample := good(1)[0]
	for b.Loop() {
		if verdict := taste(sample, fault.Injector{}); verdict.Errors != nil {
			b.Fatal(verdict.Errors)
		}
	}
}
