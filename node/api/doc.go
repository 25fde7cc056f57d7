// Package api holds the bodies that the admin API takes and gives, so that the server and every
// client in this binary agree on them. They are plain values, which do nothing and cannot fail.
//
// The comments on the types and their fields are published, as the descriptions in /openapi.json.
package api
