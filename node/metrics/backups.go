package metrics

import "lintel/raftfsm"

func (p page) backups(record raftfsm.Backups) {
	var last float64
	if record.Last != nil {
		last = float64(record.Last.Time.Unix())
	}
	p.gauge("last_backup_timestamp_seconds", "When the cluster last stored a backup; 0 if never.")(last)
	p.counter("backup_failures_total", "Backups that the cluster could not store.")(float64(record.Failures))
}
