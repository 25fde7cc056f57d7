package drill

import (
	"strings"
	"testing"
)

func TestOnlyOrdinaryWorkersCountAsLoad(t *testing.T) {
	const series = "lintel_process_cpu_seconds_total"
	for _, c := range []struct {
		metrics string
		want    float64
		fails   bool
	}{
		{metrics: "# HELP " + series + " Time.\n"},
		{metrics: series + `{index="0",role="worker"} 1.5` + "\n" + series + `{index="1",role="worker"} 2.5e-1`, want: 1.75},
		{metrics: series + `{index="0",role="quarantine"} 9`},
		{metrics: `lintel_process_resident_memory_bytes{index="0",role="worker"} 9`},
		{metrics: series + `{index="0",role="worker"} much`, fails: true},
	} {
		if got, err := workerCPU(strings.NewReader(c.metrics)); got != c.want || (err != nil) != c.fails {
			t.Errorf("%q gives %v and %v, want %v", c.metrics, got, err, c.want)
		}
	}
}
