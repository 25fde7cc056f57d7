package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func ask(t *testing.T, method, target, etag string) (*httptest.ResponseRecorder, bool) {
	t.Helper()
	r, w := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	return w, Serve(w, r)
}

// eachFile gives every file's address and text.
func eachFile(t *testing.T, visit func(address, text string)) {
	t.Helper()
	if err := fs.WalkDir(files, "files", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := files.ReadFile(name)
		visit("/console"+strings.TrimPrefix(name, "files"), string(text))
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	eachFile(t, func(address, text string) {
		w, _ := ask(t, http.MethodGet, address, "")
		header := w.Header()
		if w.Body.String() != text || header.Get("Content-Type") == "" || header.Get("X-Content-Type-Options") != "nosniff" || header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("%s: %d bytes, with %v", address, w.Body.Len(), header)
		}
		got := header.Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(got, directive) || strings.Contains(got, "unsafe") {
				t.Errorf("%s has the policy %q, want %s and nothing unsafe", address, got, directive)
			}
		}
		if again, _ := ask(t, http.MethodGet, address, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, asked for again: %d", address, again.Code)
		}
	})
}

func TestAllElseIsLeftToTheAPI(t *testing.T) {
	for _, call := range []string{
		"POST /", "PUT /console/main.js", "GET /main.js", "GET /v1/tenants", "GET /console", "GET /console/", "GET /console/lib",
		"GET /console/nothing.js", "GET /console/../console.go", "GET /console/lib/../main.js", "GET /console//main.js",
	} {
		method, target, _ := strings.Cut(call, " ")
		if w, served := ask(t, method, target, ""); served || w.Body.Len() > 0 || len(w.Header()) > 0 {
			t.Errorf("%s was answered: %v %s", call, w.Header(), w.Body)
		}
	}
}

// With no build step, nothing else would notice a wrong import on a machine that has no browser.
func TestThePageReachesEveryFileAndNoOther(t *testing.T) {
	reference := regexp.MustCompile(`(?m)^import .* from "(.+)";$|<(?:link|script) .*(?:href|src)="(.+?)"`)
	reached := map[string]bool{"/console/index.html": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		w, served := ask(t, http.MethodGet, queue[0], "")
		if !served {
			t.Errorf("%s is referred to, and missing", queue[0])
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			address := match[2]
			if address == "" {
				address = path.Join(path.Dir(queue[0]), match[1])
			}
			if !reached[address] {
				reached[address], queue = true, append(queue, address)
			}
		}
	}
	eachFile(t, func(address, _ string) {
		if !reached[address] {
			t.Errorf("nothing refers to %s", address)
		}
	})
}
