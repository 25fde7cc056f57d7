package derive

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	module       = "lintel/"
	adminPackage = module + "node/admin"
	apiPackage   = module + "node/api"
)

// source reads what reflection cannot see, and collects the faults of a derivation.
type source struct {
	root     string // the module's directory
	packages map[string][]*ast.File
	faults   []error
}

func newSource(root string) *source { return &source{root: root, packages: map[string][]*ast.File{}} }

func (s *source) fault(format string, args ...any) {
	s.faults = append(s.faults, fmt.Errorf(format, args...))
}

// inspect visits every node of a package, but for its tests.
func inspect[Node ast.Node](s *source, importPath string, visit func(Node)) {
	if s.packages[importPath] == nil {
		names, _ := filepath.Glob(filepath.Join(s.root, strings.TrimPrefix(importPath, module), "*.go")) // the pattern is good
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				s.fault("%w", err)
				continue
			}
			s.packages[importPath] = append(s.packages[importPath], file)
		}
	}
	for _, file := range s.packages[importPath] {
		for node := range ast.Preorder(file) {
			if wanted, ok := node.(Node); ok {
				visit(wanted)
			}
		}
	}
}

// declaration finds a type that is no alias, and its comment.
func (s *source) declaration(importPath, name string) (found *ast.TypeSpec, comment string) {
	inspect(s, importPath, func(group *ast.GenDecl) {
		for _, spec := range group.Specs {
			if t, ok := spec.(*ast.TypeSpec); ok && t.Name.Name == name && !t.Assign.IsValid() {
				found, comment = t, firstParagraph(t.Doc)+firstParagraph(group.Doc)
			}
		}
	})
	return found, comment
}

// firstParagraph is the part of a comment that is published.
func firstParagraph(comment *ast.CommentGroup) string {
	first, _, _ := strings.Cut(comment.Text(), "\n\n")
	return strings.Join(strings.Fields(first), " ")
}

// summary turns "Stage is one ring's part. More." into "One ring's part."
func (s *source) summary(t reflect.Type) string {
	_, comment := s.declaration(t.PkgPath(), t.Name())
	if first, _, more := strings.Cut(comment, ". "); more {
		comment = first + "."
	}
	return withoutSubject(t.Name(), comment)
}

// withoutSubject drops the name that a Go comment begins with, if what remains can stand alone.
func withoutSubject(name, comment string) string {
	rest, ok := strings.CutPrefix(comment, name+" ")
	if first, _, _ := strings.Cut(rest, " "); !ok || first == "and" || !strings.HasSuffix(first, "s") && first != "are" {
		return comment
	}
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "is "), "are ")
	return strings.ToUpper(rest[:1]) + rest[1:]
}

// fieldComment returns a field's own comment or else one in its struct that names it, with fields named as in JSON.
func (s *source) fieldComment(owner reflect.Type, name string) string {
	declared, _ := s.declaration(owner.PkgPath(), owner.Name())
	if declared == nil {
		return ""
	}
	fields, ok := declared.Type.(*ast.StructType)
	if !ok {
		return ""
	}
	var comment string
	naming := regexp.MustCompile(`\b` + name + `\b`)
	for _, field := range fields.Fields.List {
		text := firstParagraph(field.Doc) + firstParagraph(field.Comment)
		own := slices.ContainsFunc(field.Names, func(n *ast.Ident) bool { return n.Name == name })
		if own && text != "" || comment == "" && naming.MatchString(text) {
			comment = text
		}
	}
	if rest := withoutSubject(name, comment); rest != comment {
		comment = rest[:1] + inJSONTerms(owner, rest[1:])
	} else {
		comment = inJSONTerms(owner, comment)
	}
	return comment
}

func inJSONTerms(owner reflect.Type, comment string) string {
	return regexp.MustCompile(`\b(By default|[A-Z]\w+|nil)\b`).ReplaceAllStringFunc(comment, func(word string) string {
		if word == "nil" {
			return "absent"
		}
		// An abbreviation such as TLS is more likely meant as itself.
		abbreviation := strings.TrimFunc(word, unicode.IsUpper) == "" && !strings.HasPrefix(comment, word)
		if field, ok := owner.FieldByName(word); ok && jsonName(field) != "" && !abbreviation {
			return "`" + jsonName(field) + "`"
		}
		return word
	})
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return strings.TrimPrefix(name, "-")
}

// constants returns the values that a string type is given, by its own package and by the admin API.
func (s *source) constants(t reflect.Type) (values []string) {
	collect := func(importPath, typeName string) {
		inspect(s, importPath, func(spec *ast.ValueSpec) {
			if spec.Type != nil && types.ExprString(spec.Type) == typeName {
				for _, value := range spec.Values {
					if text, ok := stringIn(value); ok {
						values = append(values, text)
					}
				}
			}
		})
	}
	collect(t.PkgPath(), t.Name())
	collect(adminPackage, path.Base(t.PkgPath())+"."+t.Name())
	return values
}

func stringIn(e ast.Expr) (string, bool) {
	text, err := strconv.Unquote(types.ExprString(e))
	return text, err == nil
}
