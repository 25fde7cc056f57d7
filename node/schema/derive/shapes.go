package derive

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
)

// shapes turns Go types into schemas. Each struct is defined once, and referred to.
type shapes struct {
	*source
	refPrefix   string
	definitions map[string]*schema
	defined     map[string]reflect.Type
}

func newShapes(s *source, refPrefix string) *shapes {
	return &shapes{source: s, refPrefix: refPrefix, definitions: map[string]*schema{}, defined: map[string]reflect.Type{}}
}

// of describes a type as encoding/json writes it.
func (s *shapes) of(t reflect.Type) *schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return s.of(t.Elem())
	case t == reflect.TypeFor[tenant.Document]():
		return s.document("")
	case t == reflect.TypeFor[json.RawMessage]():
		return &schema{}
	case t == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[exchange.Blame](): // a request on record may be nobody's fault
		var words []string
		for _, blame := range telemetry.Blames {
			words = append(words, string(blame))
		}
		return oneOfWords(words...)
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return typed("string")
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String && t.PkgPath() != "":
		return oneOfWords(s.constants(t)...)
	case t.Kind() == reflect.String:
		return typed("string")
	case t.Kind() == reflect.Bool:
		return typed("boolean")
	case zero.CanInt() || zero.CanUint():
		return typed("integer")
	case zero.CanFloat():
		return typed("number")
	case t.Kind() == reflect.Slice:
		return &schema{Type: "array", Items: s.of(t.Elem())}
	case t.Kind() == reflect.Map:
		return &schema{Type: "object", Others: &others{s.of(t.Elem())}}
	case t.Kind() == reflect.Struct && t.Name() != "":
		return s.define(s.nameOf(t), t, func() *schema { return s.object(t) })
	}
	s.fault("the type %v has no schema", t)
	return &schema{}
}

// nameOf puts its package before a name that would be unclear, or that package api has too.
func (s *shapes) nameOf(t reflect.Type) string {
	from := path.Base(t.PkgPath())
	rival, _ := s.declaration(apiPackage, t.Name())
	if from == "posture" || from == "upgrade" || from == "breaker" || rival != nil && t.PkgPath() != apiPackage {
		return strings.ToUpper(from[:1]) + from[1:] + t.Name()
	}
	return t.Name()
}

func (s *shapes) define(name string, t reflect.Type, build func() *schema) *schema {
	switch earlier := s.defined[name]; {
	case earlier == nil:
		s.defined[name] = t
		s.definitions[name] = build()
	case earlier != t:
		s.fault("both %v and %v would be published as %s", earlier, t, name)
	}
	return &schema{Ref: s.refPrefix + name}
}

// object leaves room for more properties, so that a client is not broken by a later release's.
func (s *shapes) object(t reflect.Type) *schema {
	object := &schema{Type: "object", Description: s.summary(t), Properties: map[string]*schema{}}
	s.addFields(object, t, false)
	return object
}

func (s *shapes) addFields(object *schema, t reflect.Type, optional bool) {
	for field := range t.Fields() {
		name, pointer := jsonName(field), field.Type.Kind() == reflect.Pointer
		switch {
		case !field.IsExported() || field.Tag.Get("json") == "-":
		case field.Anonymous && name == "":
			s.addFields(object, innermost(field.Type), optional || pointer)
		case name == "":
			s.fault("%v.%s has no json tag", t, field.Name)
		default:
			property := s.of(field.Type)
			if !optional && !strings.Contains(field.Tag.Get("json"), ",omit") {
				if object.Required = append(object.Required, name); pointer {
					property = anyOf(property, typed("null"))
				}
			}
			property.Description = s.describe(t, field)
			object.Properties[name] = property
		}
	}
}

// describe lets a field without a comment borrow that of its type, if that is one of Lintel's structs or sets of words.
func (s *shapes) describe(owner reflect.Type, field reflect.StructField) string {
	var borrowed string
	if t := innermost(field.Type); strings.HasPrefix(t.PkgPath(), module) && (t.Kind() == reflect.Struct || t.Kind() == reflect.String) {
		borrowed = s.summary(t)
	}
	description := cmp.Or(s.fieldComment(owner, field.Name), borrowed)
	if description == "" {
		s.fault("%s.%s.%s needs a comment, which is published as its description", owner.PkgPath(), owner.Name(), field.Name)
	}
	return description
}

func innermost(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}

// resolve follows a reference.
func (s *shapes) resolve(ref *schema) *schema {
	return cmp.Or(s.definitions[strings.TrimPrefix(ref.Ref, s.refPrefix)], ref)
}

// patchOf describes some of an object's properties, where null removes one that is itself an object.
func (s *shapes) patchOf(ref *schema) *schema {
	patch := &schema{Type: "object", Properties: map[string]*schema{}, Others: &others{}}
	for name, property := range s.resolve(ref).Properties {
		if patch.Properties[name] = property; property.Ref != "" {
			patch.Properties[name] = &schema{Description: property.Description, AnyOf: []*schema{s.patchOf(property), typed("null")}}
		}
	}
	return patch
}
