// Package taster tries tenant documents in a process that can be lost, so that no process that
// matters ever parses one.
//
// Run is that process. It does to each document all that a worker will do, one document at a time,
// and gives up on one that takes too much CPU time or memory, or that leaves it waiting.
//
// Pool is the master's side, and is safe for concurrent use. It keeps a spare taster warm, merges
// the calls that are waiting into a batch, and uses each taster for one batch only, or for a few dozen
// large ones that follow each other closely. Verdicts come back one by one, so a taster's death
// points at one document. That document is tried again alone in a fresh taster, and only a second
// death counts against it. Trouble that is not a document's, such as a full queue or a taster that
// will not start, is ErrBusy and never a verdict.
package taster
