// Package console is the web console: static files, embedded as they were written.
//
// The files hold no data, so they need no token. The pages ask the public API for everything, with
// the token of whoever signed in. In files/, main.js is the frame, pages/ has a module for each
// page, parts/ what several of them draw, and lib/ what draws nothing.
//
// The package has no state, and is safe for concurrent use.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed files
var files embed.FS

// policy lets a page load this node's files and call its API, and nothing else. With no Trusted Types
// policy allowed, the browser refuses to turn any string into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes is not left to package mime, whose answers depend on the machine.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve answers a GET or HEAD of "/", or of a file under "/console/". For any other request it
// writes nothing, and returns false.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name, ours := strings.CutPrefix(r.URL.Path, "/console/")
	if r.URL.Path == "/" {
		name, ours = "index.html", true
	}
	if !ours || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		return false
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// The browser asks each time, so that it never mixes the files of two releases.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}
