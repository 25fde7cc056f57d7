// Package expr is the vocabulary of conditions and templates. Validation and the data plane both read
// a rule through it, so they cannot disagree on what it says.
//
// It keeps no state, and takes any text. Its errors are worded for the author of a document.
package expr

import "slices"

// Field is something that is known of a request or its response.
type Field uint8

// The fields that conditions test, and after them those that only templates read.
const (
	Method Field = iota
	Scheme
	Host
	Path
	FileName
	FileExtension
	Query
	QueryArg
	Header
	Cookie
	FormArg
	Body
	ClientIP
	SocketIP
	Port
	HTTPVersion
	TLSVersion
	Device
	Country
	Status
	ResponseHeader

	RequestID
	Segment
	Capture
	Listed
)

// Fields names each Field.
var Fields = Words[Field]{
	"method", "scheme", "host", "path", "file_name", "file_extension", "query", "query_arg", "header", "cookie", "form_arg", "body",
	"client_ip", "socket_ip", "port", "http_version", "tls_version", "device", "country", "status", "response_header",
	"request_id", "segment", "capture", "in_list",
}

// Named reports whether there are many of the field, which a name tells apart.
func (f Field) Named() bool {
	return f == QueryArg || f == Header || f == Cookie || f == FormArg || f == ResponseHeader || f == Segment || f == Capture || f == Listed
}

// DefaultGeoIP is the dataset that Country reads, unless it names another.
const DefaultGeoIP = "geoip"

// OfResponse reports whether the field is unknown until there is a response.
func (f Field) OfResponse() bool { return f == Status || f == ResponseHeader }

// OfPath reports whether the field is the path, or a piece of it.
func (f Field) OfPath() bool { return f == Path || f == FileName || f == FileExtension || f == Segment }

// Op is how a condition compares a field with its values.
type Op uint8

// The operators.
const (
	Exists Op = iota
	Equals
	Contains
	Prefix
	Suffix
	Wildcard
	Regex
	Length
	CIDR
	InList
)

// Ops names each Op.
var Ops = Words[Op]{"exists", "equals", "contains", "prefix", "suffix", "wildcard", "regex", "length", "cidr", "in_list"}

// Transform is done to a field before it is compared.
type Transform uint8

// The transforms.
const (
	Lowercase Transform = iota
	Uppercase
	Trim
	URLDecode
)

// Transforms names each Transform.
var Transforms = Words[Transform]{"lowercase", "uppercase", "trim", "url_decode"}

// Edit is what an action does to a header.
type Edit uint8

// The edits.
const (
	Set Edit = iota
	Append
	Delete
)

// Edits names each Edit.
var Edits = Words[Edit]{"set", "append", "delete"}

// Words are the names of some constants, in their order.
type Words[T ~uint8] []string

// Find returns the constant of a name.
func (w Words[T]) Find(name string) (T, bool) {
	i := slices.Index(w, name)
	return T(max(i, 0)), i >= 0
}
