package follow

import (
	"fmt"
	"strings"
	"time"

	"lintel/node/cli/screen"
)

const (
	barWidth = 30
	// logEvery is how often a pipe is told of an upload.
	logEvery = 5 * time.Second
)

// Progress says how many bytes of a total have been sent, and how many lines. A total of 0 is not known.
type Progress func() (done, total, lines int64)

// Upload shows progress until stop is called. Until then, nothing else may use the screen.
func Upload(out *screen.Screen, progress Progress) (stop func()) {
	period := logEvery
	if out.IsTerminal() {
		period = poll
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				out.Print()
				return
			case <-ticker.C:
				showProgress(out, progress)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func showProgress(out *screen.Screen, progress Progress) {
	done, total, lines := progress()
	text := screen.Sprintf("sent %d lines, %.1f MiB", lines, float64(done)/(1<<20))
	if total > 0 {
		done = min(done, total) // the file may have grown
		text = screen.Sprintf("%3d%%  %s", done*100/total, text)
	}
	if total > 0 && done == total {
		text += "; waiting for the cluster"
	}
	if !out.IsTerminal() {
		out.Print(text)
		return
	}
	if total > 0 {
		text = screen.Sprintf("[%s] %s", fmt.Sprintf("%-*s", barWidth, strings.Repeat("#", int(done*barWidth/total))), text)
	}
	out.Draw(text)
}
