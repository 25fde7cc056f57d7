package follow

import (
	"strings"
	"testing"

	"lintel/node/cli/screen"
)

func TestProgress(t *testing.T) {
	for _, c := range []struct {
		terminal    bool
		done, total int64
		want        string
	}{
		{true, 1 << 20, 3 << 20, "[##########                    ]  33%  sent 7 lines, 1.0 MiB\n"},
		{true, 1 << 20, 0, "sent 7 lines, 1.0 MiB\n"},
		{false, 4 << 20, 3 << 20, "100%  sent 7 lines, 4.0 MiB; waiting for the cluster\n"},
	} {
		var got strings.Builder
		out := screen.New(&got)
		if c.terminal {
			out = screen.NewTerminal(&got, func() (int, int) { return 80, 24 })
		}
		if showProgress(out, func() (int64, int64, int64) { return c.done, c.total, 7 }); got.String() != c.want {
			t.Errorf("got %q, want %q", got.String(), c.want)
		}
	}
}
