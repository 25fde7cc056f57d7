package api

import (
	"time"

	"lintel/cache/tenant"
)

// SharedPage lists profiles or certificates by name.
type SharedPage struct {
	Profiles     []SharedEntry `json:"profiles,omitzero"`
	Certificates []SharedEntry `json:"certificates,omitzero"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// SharedEntry is a profile or a certificate in a list.
type SharedEntry struct {
	// Name is without its folder.
	Name string `json:"name"`
	// Revision is the wanted one.
	Revision uint64 `json:"revision"`
	// Users counts those that name it themselves.
	Users int `json:"users"`
	// Names are the hosts that a certificate covers.
	Names []string `json:"names,omitempty"`
	// NotAfter is when a certificate expires.
	NotAfter time.Time `json:"not_after,omitzero"`
}

// Dataset is a file that tenants look things up in.
type Dataset struct {
	// Name is without its folder.
	Name string `json:"name"`
	tenant.Manifest
	// Revision is the wanted one.
	Revision uint64 `json:"revision"`
	// Created is when that was stored.
	Created time.Time `json:"created"`
	// Users counts those that name it themselves.
	Users int `json:"users"`
}

// DatasetPage lists datasets by name.
type DatasetPage struct {
	Datasets []Dataset `json:"datasets"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// BlockPage lists blocks by name.
type BlockPage struct {
	Blocks []BlockEntry `json:"blocks"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// BlockEntry is a block in a list.
type BlockEntry struct {
	// Name is without its folder.
	Name string `json:"name"`
	// Revision is the wanted one.
	Revision uint64 `json:"revision"`
	tenant.Block
	// Expired is set from the expiry until the block is deleted.
	Expired bool `json:"expired,omitempty"`
}
