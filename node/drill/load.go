package drill

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"lintel/node/fleet"
	"lintel/node/nap"
)

const (
	loadWindow = 150 * time.Millisecond
	// saturatedCores is some ten times what the steady traffic takes, and what a spin gets even on a small machine.
	saturatedCores = 0.5
	// saturationPatience is short, so that a spin which gets no processor is not left to spread.
	saturationPatience = 8 * time.Second
)

// load is the processor time that a node's workers used in a moment.
type load struct {
	from  time.Time
	cores float64
	// workers is nil if they changed meanwhile. cores then means nothing.
	workers []int
}

func (l load) saturated() bool { return l.workers != nil && l.cores >= saturatedCores }

func (l load) String() string { return fmt.Sprintf("%.1f cores", l.cores) }

func awaitSaturation(ctx context.Context, n *fleet.Node) (l load, err error) {
	waiting, cancel := context.WithTimeoutCause(ctx, saturationPatience, errors.New("other programs may have the processors"))
	defer cancel()
	err = fleet.Await(waiting, fmt.Sprintf("the workers of %v are saturated", n), func() error {
		if l, err = measureLoad(ctx, n); err == nil && !l.saturated() {
			return fmt.Errorf("they use %v", l)
		}
		return err
	})
	return l, err
}

func measureLoad(ctx context.Context, n *fleet.Node) (load, error) {
	workers, err := n.PIDs(ctx, "worker")
	if err != nil {
		return load{}, err
	}
	first, err := scrapeWorkerCPU(ctx, n)
	if err != nil {
		return load{}, err
	}
	l := load{from: time.Now()}
	if !nap.For(ctx, loadWindow) {
		return load{}, context.Cause(ctx)
	}
	last, err := scrapeWorkerCPU(ctx, n)
	if err != nil {
		return load{}, err
	}
	l.cores = max(0, last-first) / time.Since(l.from).Seconds()
	if l.workers, err = n.PIDs(ctx, "worker"); !slices.Equal(l.workers, workers) {
		l.workers = nil
	}
	return l, err
}

func scrapeWorkerCPU(ctx context.Context, n *fleet.Node) (seconds float64, err error) {
	response, err := n.API.Do(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return workerCPU(response.Body)
}

// workerCPU sums the ordinary workers' time in a node's metrics.
func workerCPU(metrics io.Reader) (seconds float64, err error) {
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		series, value, _ := strings.Cut(lines.Text(), " ")
		if !strings.HasPrefix(series, "lintel_process_cpu_seconds_total{") || !strings.Contains(series, `role="worker"`) {
			continue
		}
		used, err := strconv.ParseFloat(value, 64)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", series, err)
		}
		seconds += used
	}
	return seconds, lines.Err()
}
