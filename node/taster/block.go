package taster

import "lintel/cache/tenant"

// Block is what the cluster needs to know of a block. It is zero for anything else.
type Block struct {
	Tenant            string
	Expires, Networks uint64
	ShutsOutAll       bool
}

func summarizeBlock(b *tenant.Block) Block {
	if b == nil {
		return Block{}
	}
	return Block{Tenant: b.Tenant, Expires: uint64(b.Expiry()), Networks: uint64(len(b.CIDRs)), ShutsOutAll: b.ShutsOutAll()}
}
