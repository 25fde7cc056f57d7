package master

import (
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/rundir"
	"lintel/proxy/block"
)

// openBlocks comes before any child starts, so that a cold start lets no blocked client in.
func (m *master) openBlocks(entries *store.Reader) {
	scan := func() ([]string, error) { return m.store.Folder(tenant.Blocks) }
	keeper, err := block.NewKeeper(rundir.BlocksOf(m.config.DataDir), entries, scan, m.log)
	if err != nil {
		m.log.Error("this node cannot put blocks in force", "error", err)
		return
	}
	m.blocks = keeper
	go keeper.Run(m.duty)
}

// commitToCache is the one way for a swap to the store, so that blocks follow vetoes as they do changes.
func (m *master) commitToCache(swaps []store.Swap, mark []byte) error {
	if m.blocks == nil {
		return m.store.Commit(swaps, mark)
	}
	var shared []string
	for _, s := range swaps {
		if tenant.IsShared(s.Name) {
			shared = append(shared, s.Name)
		}
	}
	return m.blocks.Commit(shared, func() error { return m.store.Commit(swaps, mark) })
}
