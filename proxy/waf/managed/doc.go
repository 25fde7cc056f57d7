// Package managed scores requests by the OWASP Core Rule Set, with Coraza.
//
// A process compiles the rules once for each paranoia level, when a request first needs them, and lets
// go of them with their last Engine. All else that a tenant sets is applied to each transaction through
// Coraza's API, so no tenant's text is ever read as SecLang. Responses are not inspected.
//
// Everything is safe for concurrent use. Hold and Release never wait. Inspect may wait for the client,
// for the compiler and for a processor, each within a bound. If the client is at fault, it fails the
// exchange. Any other error leaves the request whole, and its fate to the caller.
package managed
