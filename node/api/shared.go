package api

import (
	"time"

	"lintel/cache/tenant"
)

// SharedPage lists profiles or certificates by name.
type SharedPage struct {
	Profiles     []SharedEntry `json:"profiles,omitzero"`
	Certificates []SharedEntry `json:"certificates,omitzero"`
	Next         string        `json:"next"`
}

// SharedEntry is a profile or a certificate in a list.
type SharedEntry struct {
	Name     string `json:"name"`
	Revision uint64 `json:"revision"`
	// Users counts those that name it themselves.
	Users    int       `json:"users"`
	Names    []string  `json:"names,omitempty"`
	NotAfter time.Time `json:"not_after,omitzero"`
}

// Dataset is a file that tenants look things up in.
type Dataset struct {
	Name string `json:"name"`
	tenant.Manifest
	Revision uint64    `json:"revision"`
	Created  time.Time `json:"created"`
	// Users counts those that name it themselves.
	Users int `json:"users"`
}

// DatasetPage lists datasets by name.
type DatasetPage struct {
	Datasets []Dataset `json:"datasets"`
	Next     string    `json:"next"`
}

// BlockPage lists blocks by name.
type BlockPage struct {
	Blocks []BlockEntry `json:"blocks"`
	Next   string       `json:"next"`
}

// BlockEntry is a block in a list.
type BlockEntry struct {
	Name     string `json:"name"`
	Revision uint64 `json:"revision"`
	tenant.Block
	// Expired is set from the expiry until the block is deleted.
	Expired bool `json:"expired,omitempty"`
}
