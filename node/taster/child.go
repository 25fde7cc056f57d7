package taster

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"lintel/cache/vault"
)

const (
	maxStartTime = 5 * time.Second
	// maxSilence is for a taster that is frozen so hard that it cannot enforce its own limits.
	maxSilence = 2 * time.Second
	// maxUnread is how many reports may wait for the pool.
	maxUnread = 256
)

// child is a taster process, as the pool sees it. One goroutine at a time uses it.
type child struct {
	cmd     *exec.Cmd
	stdin   *gob.Encoder
	stdout  *outlet
	reports chan report // the first stands for the greeting; closed after the last
	pulses  *time.Ticker
	ended   chan struct{} // closed once the process is gone and has been waited for
	cause   error         // why it ended; set before ended is closed
	stopped chan struct{} // closed when nobody takes reports any more
}

func startChild(cmd *exec.Cmd) (*child, error) {
	stdout, theirs, err := newOutlet()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Stdout = theirs
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.close()
		return nil, err
	}
	c := &child{
		cmd:     cmd,
		stdin:   gob.NewEncoder(stdin),
		stdout:  stdout,
		reports: make(chan report, maxUnread),
		pulses:  time.NewTicker(pulse),
		ended:   make(chan struct{}),
		stopped: make(chan struct{}),
	}
	go c.attend()
	return c, nil
}

// attend passes on what the process says, and reaps it when it has no more to say.
func (c *child) attend() {
	defer close(c.ended)
	err := c.relay(gob.NewDecoder(bufio.NewReaderSize(c.stdout, pipeSize)))
	c.stdout.close()
	close(c.reports)
	_ = c.cmd.Process.Kill() // it may have exited already
	_ = c.cmd.Wait()         // the state is used below
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		c.cause = fmt.Errorf("crashed (%v)", c.cmd.ProcessState)
	} else {
		c.cause = fmt.Errorf("could not be understood (%w)", err)
	}
}

func (c *child) relay(decoder *gob.Decoder) error {
	var hello greeting
	if err := decoder.Decode(&hello); err != nil {
		return err
	}
	if hello.Version != protocolVersion {
		return fmt.Errorf("it speaks version %d, not %d", hello.Version, protocolVersion)
	}
	var next report
	for {
		select {
		case c.reports <- next:
		case <-c.stopped:
			return io.EOF
		}
		next = report{}
		if err := decoder.Decode(&next); err != nil {
			return err
		}
		if next.Verdict != nil {
			c.stdout.owed.Add(-1)
		}
	}
}

// send hands over a batch without waiting: a frozen taster would never read it. If the write
// fails, the process has ended, which receive reports.
func (c *child) send(samples []Sample, key *vault.Key) {
	c.stdout.owed.Store(int64(len(samples)))
	go func() {
		parcel := Pack(samples)
		parcel.Key = key.Bytes()
		_ = c.stdin.Encode(parcel)
	}()
}

// receive waits for the next report. Its errors complete the sentence "the taster …".
func (c *child) receive(ctx context.Context, patience time.Duration) (report, error) {
	for range patience / pulse {
		select {
		case next, open := <-c.reports:
			if !open {
				<-c.ended
				return report{}, c.cause
			}
			if next.Overrun != "" {
				return report{}, errors.New(next.Overrun)
			}
			return next, nil
		case <-ctx.Done():
			return report{}, ctx.Err()
		case <-c.pulses.C:
		}
	}
	return report{}, fmt.Errorf("hung for %v", patience)
}

func (c *child) receiveVerdict(ctx context.Context) (Verdict, error) {
	for {
		next, err := c.receive(ctx, maxSilence)
		if err != nil {
			return Verdict{}, err
		}
		if next.Verdict != nil {
			return *next.Verdict, nil
		}
	}
}

// stop ends the process, and returns when it is gone.
func (c *child) stop() {
	close(c.stopped)
	c.pulses.Stop()
	_ = c.cmd.Process.Kill() // it may have exited already
	<-c.ended
}
