// Package tenant owns a tenant's document: how it is read, what is valid, and its canonical form.
//
// A document passes through four steps:
//
//	bytes → text → tree (from JSON or YAML, with lines) → Document (decode) → check
//
// A profile and a certificate are documents too. One that uses them is checked once more, merged.
//
// To add a field, give it a place in a struct, with a json tag for its name, and put its rules
// in that struct's check method. A type that can judge its own text implements
// encoding.TextUnmarshaler instead. A field that must never be shown has the type Secret.
// The first paragraph of its comment is what editors show, once `make schemas` has run.
// A field that a profile may have also needs its line in Document.merged, and in translate.Link.
//
// The package keeps no state, so every function is safe for concurrent use. Bad input comes back
// as Errors, which lists all that is wrong at once. Only the taster calls Parse; CheckName and
// NewTextReader are simple enough for any process.
package tenant
