package rundir

import (
	"path/filepath"

	"lintel/proxy/block"
)

// BlocksOf returns where a data directory has what blocks need.
func BlocksOf(dataDir string) block.Paths {
	return block.Paths{Cache: CacheOf(dataDir), Dir: filepath.Join(dataDir, "blocks"), Run: string(Of(dataDir))}
}
