// Package rules runs a tenant's rule sets. It has three layers: Facts are what is known of one request,
// a Test and a template read them, and a Run takes the actions of a route's Program.
//
// What is compiled never changes, holds no reference to the buffer that it came from, and may be shared by
// any number of goroutines. Facts and a Run belong to their request's goroutine, and keep their storage
// for the next request. Nothing here writes to bytes that it did not allocate: an edit replaces a field.
//
// Compiling fails only on a buffer that no valid document gives. A request fails, by the client's fault, if
// it would take more work or memory than one may, or if one of its values cannot be put in a URL safely.
package rules
