// Package metrics names a node's metrics, and writes them as Prometheus reads them.
//
// It keeps no state: each scrape makes a Snapshot of its own. Every label's values come from a fixed
// list or from the node's seats, so neither tenants nor clients can add a series. A process that
// cannot be measured, as when it has just ended, is left out.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lintel/gossip"
	"lintel/node/dns"
	"lintel/node/liaison"
	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/proxy/block"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/ingress"
	"lintel/proxy/share"
	"lintel/proxy/telemetry"
	"lintel/raftfsm"
)

// Snapshot is a node at the time of one scrape.
type Snapshot struct {
	Version string

	// MasterUp says whether the next two are current. Otherwise only their counters mean anything.
	MasterUp    bool
	Status      master.Status
	Measurement master.Measurement

	Quarantine liaison.Counts
	Signatures int

	Steered   ingress.Steered
	Responses shelf.Usage
	Blocks    block.Counts
	DNS       *dns.Counts

	HasLeader, IsLeader bool
	Applied             uint64
	Nodes               map[gossip.Status]int
	Rollouts            int // running

	Backups      raftfsm.Backups
	Certificates map[raftfsm.IssuanceState]int
}

func (s *Snapshot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// Describe promises nothing, which leaves the registry to check what Collect gives.
func (s *Snapshot) Describe(chan<- *prometheus.Desc) {}

// Collect gives every metric.
func (s *Snapshot) Collect(out chan<- prometheus.Metric) {
	p := page(out)
	p.gauge("build_info", "Always 1; the label names the build.", "version")(1, s.Version)
	p.traffic(&s.Measurement.Traffic)
	p.limits(&s.Measurement.Traffic)
	p.actions(&s.Measurement.Traffic.Actions)
	p.firewall(&s.Measurement.Traffic.WAF)
	p.cacheResults(&s.Measurement.Traffic)
	p.serving(s)
	p.steering(s.Steered)
	p.blocks(s.Blocks)
	p.dns(s.DNS)
	p.responses(s.Responses)
	p.processes(s)
	p.quarantine(s)
	p.cluster(s)
	p.backups(s.Backups)
	p.certificates(s.Certificates)
}

type page chan<- prometheus.Metric

// series adds one value of a metric, under those values of its labels.
type series func(value float64, labels ...string)

func (p page) counter(name, help string, labels ...string) series {
	return p.metric(prometheus.CounterValue, describe(name, help, labels...))
}

func (p page) gauge(name, help string, labels ...string) series {
	return p.metric(prometheus.GaugeValue, describe(name, help, labels...))
}

func (p page) metric(kind prometheus.ValueType, desc *prometheus.Desc) series {
	return func(value float64, labels ...string) {
		p <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("lintel_"+name, help, labels, nil)
}

func (p page) traffic(c *telemetry.Counts) {
	requests := p.counter("requests_total", "Requests that have ended.", "protocol", "class", "blame")
	for i, protocol := range telemetry.Protocols {
		for j, class := range telemetry.Classes {
			for k, blame := range telemetry.Blames {
				// Zeros too: rate() cannot see the first errors of a series that begins with them.
				requests(float64(c.Requests[i][j][k]), protocol, class, string(blame))
			}
		}
	}
	var count uint64
	buckets := map[float64]uint64{}
	for i, n := range c.Durations {
		if count += n; i < len(telemetry.DurationBounds) {
			buckets[telemetry.DurationBounds[i].Seconds()] = count
		}
	}
	durations := describe("request_duration_seconds", "Time from a request's head to the end of its reply.")
	p <- prometheus.MustNewConstHistogram(durations, count, c.Seconds, buckets)
	shed := p.counter("shed_requests_total", "Requests that were over their tenant's fair share.", "cause")
	closed := p.counter("shed_connections_total", "Connections that were closed to make room for others.", "cause")
	for i, cause := range share.Causes {
		shed(float64(c.Shed[i]), cause)
		closed(float64(c.Closed[i]), cause)
	}
	p.counter("response_bytes_total", "Bytes of replies' bodies that were sent to clients.")(float64(c.SentBytes))
	p.counter("access_log_dropped_lines_total", "Lines that the access log could not take.")(float64(c.DroppedLines))
}

func (p page) serving(s *Snapshot) {
	p.gauge("master_up", "Whether the master answered this scrape.")(truth(s.MasterUp))
	p.counter("translations_total", "Revisions that were translated into the cache.")(float64(s.Status.Translations))
	if !s.MasterUp {
		return
	}
	p.gauge("workers_up", "Workers that answered this scrape.")(float64(s.Measurement.Answering))
	p.gauge("open_connections", "Connections that the workers hold.")(float64(s.Measurement.Connections))
	p.gauge("tenants_cached", "Tenants in this node's cache.")(float64(s.Status.Tenants))
	p.gauge("tenants_loaded", "Tenants that one worker at least has loaded.")(float64(s.Status.Loaded))
}

func (p page) steering(s ingress.Steered) {
	steered := p.counter("steered_connections_total", "Connections that went to another node, or came from one.", "direction")
	steered(float64(s.Out), "out")
	steered(float64(s.In), "in")
	declined := p.counter("steering_declined_total", "Times that no other node took a connection, or that this one did not.", "direction")
	declined(float64(s.Unplaced), "out")
	declined(float64(s.Declined), "in")
}

func (p page) processes(s *Snapshot) {
	deaths := p.counter("process_deaths_total", "Processes that ended without being asked to.", "role")
	restarts := p.counter("process_restarts_total", "Processes that were started in another's place.", "role")
	for _, role := range []string{rundir.Master, rundir.Ingress, rundir.Worker} {
		deaths(float64(s.Measurement.Deaths[role]), role)
		restarts(float64(s.Measurement.Restarts[role]), role)
	}
	cpu := p.counter("process_cpu_seconds_total", "User and system time of a living process.", "role", "index")
	memory := p.gauge("process_resident_memory_bytes", "Resident memory of a process, shared pages included.", "role", "index")
	usages := usagesOf(s.Status.Processes)
	for _, process := range s.Status.Processes {
		if u, ok := usages[process.PID]; ok {
			cpu(u.cpuSeconds, process.Role, strconv.Itoa(process.Index))
			memory(float64(u.residentBytes), process.Role, strconv.Itoa(process.Index))
		}
	}
}

// usage is what a process has used, as the kernel tells it. So a stuck one is measured too.
type usage struct {
	cpuSeconds    float64
	residentBytes int
}

func (p page) cluster(s *Snapshot) {
	p.gauge("raft_has_leader", "Whether this node knows of a leader.")(truth(s.HasLeader))
	p.gauge("raft_is_leader", "Whether this node is the leader.")(truth(s.IsLeader))
	p.gauge("raft_applied_index", "The last entry of the log that this node has applied.")(float64(s.Applied))
	p.gauge("rollouts_running", "Rollouts that have not ended.")(float64(s.Rollouts))
	nodes := p.gauge("cluster_nodes", "The cluster's nodes, as this one sees them.", "status")
	for _, status := range []gossip.Status{gossip.Alive, gossip.Suspect, gossip.Dead, gossip.Left} {
		nodes(float64(s.Nodes[status]), string(status))
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
