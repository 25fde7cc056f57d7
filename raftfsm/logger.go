package raftfsm

import (
	"bytes"
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger sends Raft's lines to log. Raft calls an unreachable peer an error
// many times a second, which gossip reports once and in better words, so only
// its trouble with the disk is shown by default.
func raftLogger(log *slog.Logger) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: hclog.Info, DisableTime: true, Output: raftLines{log}})
}

type raftLines struct{ log *slog.Logger }

func (l raftLines) Write(line []byte) (int, error) {
	level := slog.LevelDebug
	for _, trouble := range []string{"failed to commit logs", "failed to append to logs", "failed to take snapshot", "failed to restore snapshot"} {
		if bytes.Contains(line, []byte(trouble)) {
			level = slog.LevelError
		}
	}
	l.log.Log(context.Background(), level, "raft", "said", string(bytes.TrimSpace(line)))
	return len(line), nil
}
