// Package sim runs the real rollout engine and ring assignment against a model
// of everything around them: the log, the nodes, their traffic and the network.
//
// A world has one goroutine, a fake clock and one seeded source of chance, so a
// seed always plays out the same way. Worlds share nothing. The first promise
// that a world sees broken ends it, and is its error. To watch a seed again:
//
//	go test ./pipeline/sim -run TestStorms -seed N -v
//
// The gates' figures come from many more seeds, and -scale multiplies those:
//
//	go test -tags bench -v -run Figures ./pipeline/sim
//
// Raft itself is taken on trust: the model has one log, whose leader may change.
package sim
