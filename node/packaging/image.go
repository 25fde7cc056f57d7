package main

import (
	"encoding/pem"
	"fmt"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageUser is the Dockerfile's USER.
const imageUser = 65532

// imageRoot is all that the image holds but the program. With no shell in it, a Dockerfile could not make these.
func imageRoot(modified time.Time) ([]byte, error) {
	return tree{
		"etc/passwd":                        plain(fmt.Appendf(nil, "lintel:x:%d:%[1]d::/var/lib/lintel:/nonexistent\n", imageUser)),
		"etc/group":                         plain(fmt.Appendf(nil, "lintel:x:%d:\n", imageUser)),
		"etc/ssl/certs/ca-certificates.crt": plain(roots()),
		"tmp/":                              {mode: 0o1777},
		"var/lib/lintel/":                   {mode: 0o700, owner: imageUser},
	}.tar(modified)
}

// roots are Mozilla's, as of the version in go.mod.
func roots() (certificates []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // PEM cannot say that one is trusted only in part
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
