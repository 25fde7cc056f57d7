package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// manualPage is one Markdown file of the manual.
type manualPage struct {
	path     string // from the top of the repository
	prose    string // all but the listings, whose lines are left empty
	listings []listing
}

// listing is a fenced block.
type listing struct {
	place, language, text string
}

// typedCommand is one of a listing, and what the listing shows it to print.
type typedCommand struct {
	machine, text, shown string
}

func readPage(t *testing.T, path string) manualPage {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", path))
	mustWork(t, err)
	page := manualPage{path: path}
	var prose strings.Builder
	var open *listing
	for i, line := range strings.Split(string(content), "\n") {
		switch language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence && open == nil:
			open = &listing{place: fmt.Sprintf("%s:%d", path, i+1), language: language}
		case fence:
			page.listings, open = append(page.listings, *open), nil
		case open != nil:
			open.text += line + "\n"
		default:
			prose.WriteString(line)
		}
		prose.WriteByte('\n')
	}
	if open != nil {
		t.Fatalf("%s: the listing does not end", open.place)
	}
	page.prose = prose.String()
	return page
}

// readManual returns the README, and then the pages of docs/.
func readManual(t *testing.T) []manualPage {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	mustWork(t, err)
	pages := []manualPage{readPage(t, "README.md")}
	for _, path := range paths {
		pages = append(pages, readPage(t, strings.TrimPrefix(path, "../")))
	}
	return pages
}

// fileName is what a listing calls itself in a comment on its first line, or "".
func (l listing) fileName() string {
	heading, _, _ := strings.Cut(l.text, "\n")
	if g := groupsOf(`(?:#|//) (\w+\.\w+)`, heading); g != nil {
		return g[1]
	}
	return ""
}

// commands reads a transcript, whose prompts may name a machine, or else a script, which shows no output.
func (l listing) commands() (all []typedCommand) {
	for line := range strings.Lines(strings.ReplaceAll(l.text, "\\\n", "")) {
		line = strings.TrimSuffix(line, "\n")
		if l.language != "console" {
			all = append(all, typedCommand{text: line})
		} else if g := groupsOf(`([\w-]*)\$ (.*)`, line); g != nil {
			all = append(all, typedCommand{machine: g[1], text: g[2]})
		} else {
			last := &all[len(all)-1]
			last.shown = strings.TrimPrefix(last.shown+"\n"+line, "\n")
		}
	}
	return all
}

// groupsOf returns the groups of a pattern that takes all of text, or nil.
func groupsOf(pattern, text string) []string {
	return regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(text)
}

// sections returns the text under each heading, by the anchor that GitHub gives that heading.
func (p manualPage) sections() map[string]string {
	headings := regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	texts := headings.Split(p.prose, -1)[1:]
	sections, seen := map[string]string{}, map[string]int{}
	for i, heading := range headings.FindAllStringSubmatch(p.prose, -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
		}
		sections[anchor] = texts[i]
	}
	return sections
}

// linksIn returns the targets of the links and images in some prose.
func linksIn(prose string) (targets []string) {
	for _, g := range regexp.MustCompile("`[^`\n]*`|\\]\\(([^)]*)\\)").FindAllStringSubmatch(prose, -1) {
		if !strings.HasPrefix(g[0], "`") {
			targets = append(targets, g[1])
		}
	}
	return targets
}
