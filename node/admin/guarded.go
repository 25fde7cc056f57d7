//go:build !defenceless

package admin

const pruneNeedsSelector = true
