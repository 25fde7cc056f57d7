package taster

import (
	"slices"

	"lintel/cache/vault"
)

// Parcel is samples as they are sent, with each shared thing once.
type Parcel struct {
	Samples []Sample
	Shared  []*Shared
	// Uses holds the indexes in Shared of each sample's own.
	Uses [][]int
	// Key is the data key, on the way from a pool to its taster.
	Key []byte
}

// Pack makes a parcel. It leaves the samples as they are.
func Pack(samples []Sample) Parcel {
	p := Parcel{Samples: slices.Clone(samples), Uses: make([][]int, len(samples))}
	indexes := map[*Shared]int{}
	for i, sample := range samples {
		for _, shared := range sample.Shared {
			if _, packed := indexes[shared]; !packed {
				indexes[shared], p.Shared = len(p.Shared), append(p.Shared, shared)
			}
			p.Uses[i] = append(p.Uses[i], indexes[shared])
		}
		p.Samples[i].Shared = nil
	}
	return p
}

// Unpack gives back the samples, and uses up the parcel.
func (p Parcel) Unpack() []Sample {
	key, _ := vault.ParseKey(p.Key) // nil if there is none
	for i, indexes := range p.Uses {
		p.Samples[i].key = key
		for _, index := range indexes {
			p.Samples[i].Shared = append(p.Samples[i].Shared, p.Shared[index])
		}
	}
	return p.Samples
}

// Scale weighs the samples of one parcel. The zero value has weighed none.
type Scale struct {
	weighed map[*Shared]bool
}

// Weigh returns about how many bytes a sample adds.
func (s *Scale) Weigh(sample Sample) int {
	size := sample.Size()
	for _, shared := range sample.Shared {
		if s.weighed == nil {
			s.weighed = map[*Shared]bool{}
		}
		if !s.weighed[shared] {
			s.weighed[shared] = true
			size += len(shared.Name) + len(shared.Document)
		}
	}
	return size
}
