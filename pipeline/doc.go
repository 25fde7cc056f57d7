// Package pipeline decides how a change travels: which ring gets it next, when
// a bake is over, and when a tenant goes back.
//
// It does no I/O and reads no clock. A Rollout is the part that the cluster
// agrees on, and changes only by Decisions. The Engine, which only the leader
// runs, turns nodes' Reports and the passing of time into those Decisions. What
// the Engine remembers is never stored: a new leader starts with a new Engine,
// and so starts the current bake again.
package pipeline
