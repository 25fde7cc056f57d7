package derive

import (
	"encoding/json"
	"strings"
)

// maxFolded is the longest object or list that is put on one line.
const maxFolded = 120

// render indents, but keeps short values on one line, which halves a file and makes its diffs easier to read.
func render[T any](value T) ([]byte, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)

	var (
		lines  []string
		opened []int // the lines that begin the values which have not yet ended
	)
	for line := range strings.Lines(text.String()) {
		lines = append(lines, line)
		switch bare := strings.TrimSpace(line); {
		case strings.HasSuffix(bare, "{") || strings.HasSuffix(bare, "["):
			opened = append(opened, len(lines)-1)
		case bare[0] == '}' || bare[0] == ']':
			first := opened[len(opened)-1]
			opened = opened[:len(opened)-1]
			if inside := fold(lines[first+1 : len(lines)-1]); len(inside) <= maxFolded {
				lines = append(lines[:first], strings.TrimSuffix(lines[first], "\n")+inside+bare+"\n")
			}
		}
	}
	return []byte(strings.Join(lines, "")), err
}

func fold(lines []string) string {
	bare := make([]string, len(lines))
	for i, line := range lines {
		bare[i] = strings.TrimSpace(line)
	}
	return strings.Join(bare, " ")
}
