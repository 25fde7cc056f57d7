// Package service is what `lintel node` owes to whatever starts it: word to systemd that it is ready,
// and in a container, where nothing else does, the work of process 1.
//
// It keeps no state. A Notifier is safe for concurrent use, and its failure is only logged.
package service

import (
	"log/slog"
	"net"
	"os"
	"time"
)

// notifyPatience bounds a write to a manager that does not read.
const notifyPatience = time.Second

// Notifier speaks sd_notify(3). With no manager, and as a zero value, it does nothing.
type Notifier struct {
	socket string
	log    *slog.Logger
}

// NewNotifier finds the manager. It leaves the variable in place, for the build that an upgrade runs next.
func NewNotifier(log *slog.Logger) Notifier {
	return Notifier{socket: os.Getenv("NOTIFY_SOCKET"), log: log}
}

// Ready says that the start is over. The status is one line, for `systemctl status`.
func (n Notifier) Ready(status string) {
	if n.socket == "" {
		return
	}
	if err := n.send("READY=1\nSTATUS=" + status); err != nil {
		n.log.Warn("cannot tell the service manager that the node is ready", "error", err)
	}
}

func (n Notifier) send(message string) error {
	conn, err := net.Dial("unixgram", n.socket) // it reads a leading @ as systemd means it
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetWriteDeadline(time.Now().Add(notifyPatience)); err != nil {
		return err
	}
	_, err = conn.Write([]byte(message))
	return err
}
