package translate

import (
	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func blockOf(b *flatbuffers.Builder, block *tenant.Block) flatbuffers.UOffsetT {
	if block == nil {
		return absent
	}
	cidrs, lists, owner := texts(b, block.CIDRs), texts(b, block.ListsUsed()), optionalString(b, block.Tenant)

	fb.BlockStart(b)
	fb.BlockAddCidrs(b, cidrs)
	fb.BlockAddLists(b, lists)
	fb.BlockAddTenant(b, owner)
	fb.BlockAddExpires(b, block.Expiry())
	return fb.BlockEnd(b)
}
