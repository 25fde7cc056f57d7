// Package schema holds what Lintel publishes about itself for editors and other programs. The files are
// constant, and made from the code by package derive: `make schemas` writes them, and a test fails while they differ.
package schema

import _ "embed"

// Tenant is the JSON Schema of a tenant's document.
//
//go:embed tenant.json
var Tenant string

// Profile is the JSON Schema of a profile's document.
//
//go:embed profile.json
var Profile string

// OpenAPI describes the admin API.
//
//go:embed openapi.json
var OpenAPI string
