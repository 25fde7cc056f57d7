package cli

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/client"
)

// reconnectPause is how long events waits before it asks again for a stream that has broken.
const reconnectPause = time.Second

func eventsCommand() *cli.Command {
	return &cli.Command{
		Name: "events", Before: takes(0, 0),
		Usage:       "print the audit trail, or follow it",
		UsageText:   "lintel events --since 1h\nlintel events --follow --json",
		Description: "With --json each event is one line. With --follow it outlasts a restart of the node, and misses nothing.",
		Flags: onlineFlags(
			&cli.StringFlag{Name: "since", Usage: "`WHEN` to begin: a duration such as 1h, a time such as 2030-01-31T12:00:00Z, or an event's id", DefaultText: "the last 100"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on printing events as they happen, until Ctrl-C"},
		),
		Action: online(events),
	}
}

func events(s *session) error {
	since := s.String("since")
	if ago, err := time.ParseDuration(since); err == nil && since != "0" {
		since = time.Now().Add(-ago).UTC().Format(time.RFC3339Nano)
	}
	// The past comes by itself, so that a node which cannot be asked at all is not waited for.
	if err := s.printEvents(s.admin.PastEvents(s.Context.Context, since), &since); err != nil || !s.Bool("follow") {
		return err
	}
	ctx, release := s.interruptible()
	defer release()
	return s.followEvents(ctx, since)
}

func (s *session) followEvents(ctx context.Context, since string) error {
	for warned := "no id"; ; {
		err := s.printEvents(s.admin.Events(ctx, since), &since)
		if ctx.Err() == nil && !client.Passing(err) {
			return err
		}
		if ctx.Err() == nil && warned != since {
			warned = since
			s.notes.Linef("warning: %v; trying again until Ctrl-C", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectPause):
		}
	}
}

// printEvents moves since past each.
func (s *session) printEvents(stream iter.Seq2[api.Event, error], since *string) error {
	for event, err := range stream {
		if err != nil {
			return err
		}
		if *since = strconv.FormatUint(event.ID, 10); s.Bool("json") {
			err = s.out.JSONLine(event)
		} else {
			s.out.Print(s.view().Event(event))
			err = s.out.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
