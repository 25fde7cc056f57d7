package taster

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"lintel/cache/fault"
)

// Run is the body of a taster process. It returns nil when in ends. After an error a document may
// still be running away in the background, so the process must exit.
func Run(in io.Reader, out io.Writer, faults fault.Injector) error {
	return run(in, out, func(sample Sample) Verdict { return taste(sample, faults) })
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

// tasteBatch finishes reporting on each sample before it starts the next, so that whenever the
// process dies, the pool knows on which.
func tasteBatch(encoder *gob.Encoder, samples []Sample, taste func(Sample) Verdict) error {
	if err := encoder.Encode(report{}); err != nil {
		return err
	}
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for _, sample := range samples {
		if err := tasteWatched(encoder, ticker.C, func() Verdict { return taste(sample) }); err != nil {
			return err
		}
	}
	return nil
}

func tasteWatched(encoder *gob.Encoder, pulses <-chan time.Time, taste func() Verdict) error {
	meter := startMeter()
	done := make(chan Verdict, 1)
	go func() { done <- taste() }()
	for {
		select {
		case verdict := <-done:
			return encoder.Encode(report{Verdict: &verdict})
		case <-pulses:
			// This write is also how a taster that is stuck learns that its master has gone.
			overrun := meter.overrun()
			if err := encoder.Encode(report{Overrun: overrun}); err != nil {
				return err
			}
			if overrun != "" {
				return errors.New("the taster " + overrun)
			}
		}
	}
}
