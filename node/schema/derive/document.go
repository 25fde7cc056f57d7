package derive

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"lintel/cache/tenant"
)

// draft07 is the newest dialect that every editor's YAML support knows.
const draft07 = "http://json-schema.org/draft-07/schema#"

const (
	durationPattern = `^\s*(0|(([0-9]+\.?[0-9]*|\.[0-9]+)\s*([nNuUµmM]?[sS]|[mMhH])\s*)+)$`
	sizePattern     = `^\s*[0-9]+\s*([KkMm][Ii])?[Bb]\s*$`
	originPattern   = `^([Hh][Tt][Tt][Pp][Ss]?|[Hh]2[Cc])://[^/?#@\s]+/*$`
)

// Document returns the JSON Schema of the documents in a folder: "" for tenants, or tenant.Profiles.
// root is the module's directory.
func Document(root, folder string) ([]byte, error) {
	s := newShapes(newSource(root), "#/definitions/")
	whole := s.resolve(s.document(folder))
	delete(s.definitions, documentName(folder))
	whole.Dialect, whole.Title, whole.Definitions = draft07, "Lintel "+strings.ToLower(documentName(folder)), s.definitions
	text, err := render(whole)
	return text, errors.Join(append(s.faults, err)...)
}

func documentName(folder string) string {
	if folder == tenant.Profiles {
		return "Profile"
	}
	return "Tenant"
}

func (s *shapes) document(folder string) *schema {
	t := reflect.TypeFor[tenant.Document]()
	return s.define(documentName(folder), t, func() *schema {
		whole := s.writtenObject(t, spot{})
		whole.Properties[tenant.SchemaKey] = &schema{Type: "string", Description: "Where an editor finds this schema. Lintel ignores it."}
		if folder == "" {
			whole.Description, whole.Required = "A tenant: its hosts, and how their requests are served.", []string{"hosts"}
			return whole
		}
		whole.Description = "A profile: what its tenants have unless they say otherwise."
		for _, own := range []string{"hosts", "profile", "placement"} {
			delete(whole.Properties, own)
		}
		route := s.writtenObject(reflect.TypeFor[tenant.Route](), spot{}.field("routes").item())
		delete(route.Properties, "hosts")
		whole.Properties["routes"].Items = route
		return whole
	})
}

// written describes a type as the parser of documents reads it, at a spot where it occurs.
func (s *shapes) written(t reflect.Type, at spot) *schema {
	switch t {
	case reflect.TypeFor[tenant.Duration]():
		return anyOf(
			&schema{Type: "string", Pattern: durationPattern, PatternError: "Write a number and a unit, such as 500ms, 5s or 1m30s."},
			&schema{Type: "integer", Enum: []literal{literal("0")}},
		)
	case reflect.TypeFor[tenant.Size]():
		return &schema{Type: "string", Pattern: sizePattern, PatternError: "Write a whole number and B, KiB or MiB, such as 128KiB."}
	case reflect.TypeFor[tenant.OriginURL]():
		return &schema{Type: "string", Pattern: originPattern, PatternError: "Write http://, https:// or h2c://, a host and perhaps a port, with no path."}
	case reflect.TypeFor[tenant.Text]():
		return anyOf(typed("string"), typed("number"), typed("boolean"))
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.written(t.Elem(), at)
	case reflect.String:
		return at.text()
	case reflect.Int:
		return at.number()
	case reflect.Slice:
		return &schema{Type: "array", Items: s.written(t.Elem(), at.item()), MinItems: at.leastItems()}
	case reflect.Map:
		return &schema{Type: "object", Others: &others{s.written(t.Elem(), at.field("any"))}}
	case reflect.Struct:
		return s.define(s.nameOf(t), t, func() *schema { return s.writtenObject(t, at) })
	default:
		return s.of(t)
	}
}

func (s *shapes) writtenObject(t reflect.Type, at spot) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}, Others: &others{}}
	whole := object
	for field := range t.Fields() {
		name, options := jsonName(field), field.Tag.Get("tenant")
		if name == "" {
			continue
		}
		property := s.written(field.Type, at.field(name))
		if property.Description = s.fieldComment(t, field.Name); property.Description == "" {
			s.fault("%s.%s.%s needs a comment, which editors show", t.PkgPath(), t.Name(), field.Name)
		}
		if least, most, bounded := at.field(name).span(innermost(field.Type)); bounded {
			property.Description += fmt.Sprintf(" From %s to %s.", least, most)
		}
		object.Properties[name] = property
		if strings.Contains(options, "required") {
			object.Required = append(object.Required, name)
		}
		if strings.Contains(options, "short") {
			short := *property
			short.Description = "" // or editors would show it in place of the whole's
			whole = anyOf(&short, object)
			whole.Description = fmt.Sprintf(" The value of `%s` alone is short for it.", name)
		}
	}
	whole.Description = s.summary(t) + whole.Description
	return whole
}
