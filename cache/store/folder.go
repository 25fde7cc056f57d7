package store

import (
	"bytes"
	"fmt"

	"lintel/cache/hostmap"
)

// Folder lists the live names in a folder of shared things. It reads the whole index, under the lock.
func (s *Store) Folder(folder string) (names []string, err error) {
	prefix := []byte(folder + "/")
	err = s.do(func() error {
		names = nil
		return s.index.Scan(0, s.index.Slots(), func(b hostmap.Binding) error {
			if b.Kind == hostmap.Tenant && bytes.HasPrefix(b.Key, prefix) {
				names = append(names, string(b.Key))
			}
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", folder, err)
	}
	return names, nil
}
