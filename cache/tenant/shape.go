package tenant

import (
	"reflect"
	"slices"
	"strings"
)

// field is what a struct's tags say of one of its fields.
type field struct {
	index           int
	name            string
	required, short bool
}

type shapeTable map[reflect.Type][]field

// shapes is a constant table of the structs that a document can have. Reading their tags anew would
// take about a third of parsing's time.
var shapes = shapeTable{}.with(reflect.TypeFor[Document]()).with(reflect.TypeFor[certificateBody]())

func fieldsOf(t reflect.Type) []field {
	if fields, known := shapes[t]; known {
		return fields
	}
	return shapeTable{}.with(t)[t]
}

// homeOf names the object within a struct that has a field of this name, if only one has.
func homeOf(name string, t reflect.Type) (home string) {
	for _, f := range fieldsOf(t) {
		inner := t.Field(f.index).Type
		if inner.Kind() == reflect.Pointer && slices.Contains(namesOf(shapes[inner.Elem()]), name) {
			if home != "" {
				return ""
			}
			home = f.name
		}
	}
	return home
}

// with adds the structs that a type is made of.
func (table shapeTable) with(t reflect.Type) shapeTable {
	if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		return table.with(t.Elem())
	}
	if _, known := table[t]; known || t.Kind() != reflect.Struct {
		return table
	}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			options := f.Tag.Get("tenant")
			table[t] = append(table[t], field{f.Index[0], name, strings.Contains(options, "required"), strings.Contains(options, "short")})
			table.with(f.Type)
		}
	}
	return table
}
