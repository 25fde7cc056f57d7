package credential

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadAsEditorsWriteIt(t *testing.T) {
	secret := strings.Repeat("k", MinLength)
	for content, complaint := range map[string]string{
		secret:                     "",
		"\uFEFF" + secret + "\r\n": "",
		"\xff\xfe" + strings.Repeat("k\x00", MinLength) + "\n\x00": "",
		"":                              "has 0 characters",
		secret[1:] + "\n":               "has 31 characters",
		secret + "\n" + secret:          "one line",
		strings.Repeat(secret, maxSize): "longer than",
	} {
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read("--token", "", file)
		if complaint == "" && got != secret || complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint) || strings.Contains(err.Error(), "kkkk")) {
			t.Errorf("%.80q: got %q, %v", content, got, err)
		}
	}
}
