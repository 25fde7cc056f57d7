package metrics

import "lintel/proxy/telemetry"

func (p page) actions(c *telemetry.ActionCounts) {
	calls := p.counter("action_calls_total", "Calls of edge actions, by how they ended.", "result")
	for result := range telemetry.ActionResults {
		calls(float64(c.Calls[result]), result.String())
	}
	p.counter("action_cpu_seconds_total", "CPU time that edge actions took.")(c.CPU.Seconds())
	p.counter("action_log_dropped_lines_total", "Lines that edge actions logged beyond their rate.")(float64(c.DroppedLines))
}
