//go:build defenceless

package admin

// pruneNeedsSelector is the defence that a test build lacks, to show that a drill can fail.
const pruneNeedsSelector = false
