// Package fb holds the FlatBuffers schema of a translated tenant and the code generated from it.
//
// Accessors read in place, so any number of goroutines may share a buffer, and the byte slices
// that they return point into it. They check nothing: a malformed buffer makes them panic, which
// translate.Verify rules out beforehand.
package fb

//go:generate flatc --go -o .. tenant.fbs
//go:generate gofmt -w .
