package taster

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"lintel/cache/fault"
)

// Run is the body of a taster process. It returns nil when in ends. After an error a document may
// still be running away in the background, so the process must exit.
func Run(in io.Reader, out io.Writer, faults fault.Injector) error {
	return run(in, out, newPalate(faults).taste)
}

func run(in io.Reader, out io.Writer, taste func(Sample) Verdict) error {
	decoder, encoder := gob.NewDecoder(in), gob.NewEncoder(out)
	if err := encoder.Encode(greeting{Version: protocolVersion}); err != nil {
		return fmt.Errorf("greet the master: %w", err)
	}
	for {
		var parcel Parcel
		if err := decoder.Decode(&parcel); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read samples: %w", err)
		}
		if err := tasteBatch(encoder, parcel.Unpack(), taste); err != nil {
			return fmt.Errorf("taste: %w", err)
		}
	}
}

// reporter is the way to the pool, for the goroutine that tastes and the one that watches it.
type reporter struct {
	mu       sync.Mutex
	encoder  *gob.Encoder
	verdicts int // sent so far
	metered  int // what that was when the meter started
	meter    meter
	file     bool // the batch is one of files
}

// tasteBatch finishes reporting on each sample before it starts the next, so that whenever the
// process dies, the pool knows on which.
func tasteBatch(encoder *gob.Encoder, samples []Sample, taste func(Sample) Verdict) error {
	if err := encoder.Encode(report{}); err != nil {
		return err
	}
	r, done := &reporter{encoder: encoder, meter: startMeter(), file: slices.ContainsFunc(samples, Sample.HasFile)}, make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(samples) && err == nil; i++ {
			err = r.send(taste(samples[i]))
		}
		done <- err
	}()
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			if err := r.watch(); err != nil {
				return err
			}
		}
	}
}

func (r *reporter) send(verdict Verdict) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verdicts++
	return r.encoder.Encode(report{Verdict: &verdict})
}

// watch is called at every pulse. A sample is metered from the first pulse that it sees.
func (r *reporter) watch() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.metered != r.verdicts {
		r.metered, r.meter = r.verdicts, startMeter()
	}
	// This write is also how a taster that is stuck learns that its master has gone.
	overrun := r.meter.overrun(r.file)
	if err := r.encoder.Encode(report{Overrun: overrun}); err != nil || overrun == "" {
		return err
	}
	return errors.New("the taster " + overrun)
}
