package tenant

// MaxDocumentSize is the most bytes that a document may have, as sent and in canonical form.
const MaxDocumentSize = 1 << 20

// Limits on a document's shape. What a YAML alias stands for counts each time that it is used.
const (
	maxDepth     = 16
	maxNodes     = 20_000 // keys and values
	maxKeyLength = 128
)

// Limits on fields.
const (
	maxNameLength       = 63
	maxHosts            = 10_000
	maxOrigins          = 256
	maxLabels           = 100
	maxLabelValueLength = 1024
)

// Limits on what is said about a bad document.
const (
	maxErrors       = 100
	maxQuotedLength = 80
)
