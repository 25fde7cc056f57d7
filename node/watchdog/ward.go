package watchdog

import (
	"context"
	"sync/atomic"
)

// ward is a subject under watch. Only the watchdog's goroutine uses its file and its gauge.
type ward struct {
	Subject
	verdict func(cause string)
	cancel  context.CancelFunc

	asks     chan struct{}
	answered atomic.Bool // since the last round
	doubted  atomic.Bool

	file  dossier
	gauge gauge
}

func (d *ward) ask() {
	select {
	case d.asks <- struct{}{}:
	default:
	}
}

func (d *ward) probeWhenAsked(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.asks:
		}
		bounded, cancel := context.WithTimeout(ctx, probeTimeout)
		if d.Probe(bounded) == nil {
			d.answered.Store(true)
		}
		cancel()
	}
}

// observe looks at a process's threads, which is dear, only if there is a doubt about it.
func (d *ward) observe() reading {
	r := d.gauge.read(d.PID)
	if d.Work != nil {
		r.work = d.Work()
	}
	r.answered = d.answered.Swap(false)
	if !r.answered || d.file.unexplainedCPU(r) > 0 {
		d.gauge.readThreads(d.PID, &r)
	}
	return r
}
