package credential

import (
	"log/slog"
	"os"
)

// WarnIfExposed logs a warning if path is a file that others than its owner can read.
func WarnIfExposed(log *slog.Logger, path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o044 != 0 {
		log.Warn("other users can read a file that holds a secret; `chmod 600` it", "file", path)
	}
}
