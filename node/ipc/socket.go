package ipc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is a little under the limits of macOS (104 bytes) and Linux (108).
const maxSocketPath = 100

// Listen listens at path, however deep it is, in place of any socket that was there. The caller
// must hold a lock that makes the path its own. Closing the listener leaves the file.
func Listen(path string) (l *net.UnixListener, err error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = withShortPath(path, func(short string) (err error) {
		l, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: short})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen at %s: %w", path, err)
	}
	l.SetUnlinkOnClose(false) // by then, the short path may name something else
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Dial connects to the socket at path, however deep it is.
func Dial(ctx context.Context, path string) (conn *net.UnixConn, err error) {
	err = withShortPath(path, func(short string) (err error) {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Net: "unix", Name: short})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", path, err)
	}
	return conn, nil
}

// withShortPath calls use with a name for path that fits in a socket address.
func withShortPath(path string, use func(short string) error) error {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	if _, err := os.Stat("/proc/self/fd"); err == nil {
		return throughProc(path, use)
	}
	return throughSymlink(path, use)
}

func throughProc(path string, use func(short string) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

func throughSymlink(path string, use func(short string) error) error {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	private, err := os.MkdirTemp("/tmp", "lintel-") // $TMPDIR may be deep too
	if err != nil {
		return err
	}
	defer os.Remove(private)
	link := filepath.Join(private, "d")
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	defer os.Remove(link)
	return use(filepath.Join(link, filepath.Base(path)))
}
