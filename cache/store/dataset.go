package store

import "path/filepath"

// DatasetDir holds a cache's compiled datasets. The node writes it, and the Store leaves it alone.
func DatasetDir(cacheDir string) string { return filepath.Join(cacheDir, "datasets") }

// DatasetPath is where a dataset's compiled file is before its entry is staged. The digest is the entry's.
func DatasetPath(cacheDir, digest string) string { return filepath.Join(DatasetDir(cacheDir), digest) }

// DatasetPath is that, in the cache that r reads.
func (r *Reader) DatasetPath(digest string) string { return DatasetPath(r.dir, digest) }
