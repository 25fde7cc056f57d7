package tenant

import (
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// checker is a struct with rules beyond its fields' types. Check runs once the fields are decoded,
// even if some of them could not be, and may put values into canonical spelling.
type checker interface {
	check(r *report, at *place)
}

// decode fills target from the node at a place, and reports whatever does not fit.
//
// A struct field is named by its json tag. Its tenant tag may say "required", and "short": that a
// string, a boolean or a list in place of the whole struct stands for this field.
func decode(r *report, at *place, target reflect.Value) {
	if parser, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		// A duration is better placed to say what a bare number lacks.
		_, isDuration := parser.(*Duration)
		if isDuration && at.node.kind == kindNumber || expect(r, at, kindString, "a string") {
			if err := parser.UnmarshalText([]byte(at.node.text)); err != nil {
				r.reject(at, "%v", err)
			}
		}
		return
	}
	switch target.Kind() {
	case reflect.String:
		decodeString(r, at, target)
	case reflect.Bool:
		if expect(r, at, kindBool, "true or false") {
			target.SetBool(strings.EqualFold(at.node.text, "true"))
		}
	case reflect.Int:
		decodeInt(r, at, target)
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		decode(r, at, target.Elem())
	case reflect.Slice:
		decodeList(r, at, target)
	case reflect.Map:
		decodeMap(r, at, target)
	case reflect.Struct:
		decodeStruct(r, at, target)
	default:
		panic("tenant: no decoder for a field of type " + target.Type().String())
	}
}

func expect(r *report, at *place, want kind, description string) bool {
	got := at.node.kind
	if got == want {
		return true
	}
	cure := ""
	switch {
	case want == kindString && (got == kindNumber || got == kindBool):
		cure = "; put it in quotes"
	case want == kindNumber && got == kindString && isDigits(at.node.text),
		want == kindBool && got == kindString && (at.node.text == "true" || at.node.text == "false"):
		cure = "; remove its quotes"
	case want == kindList && got == kindString:
		cure = "; put it in [brackets]"
	}
	r.reject(at, "must be %s, not %s%s", description, at.node.describe(), cure)
	return false
}

func decodeString(r *report, at *place, target reflect.Value) {
	switch {
	case target.Type() == reflect.TypeFor[Text]() && (at.node.kind == kindNumber || at.node.kind == kindBool):
		target.SetString(at.node.text)
	case target.Type() != reflect.TypeFor[Secret]():
		if expect(r, at, kindString, "a string") {
			target.SetString(at.node.text)
		}
	case at.node.kind == kindString:
		target.SetString(string(decodeSecret(r, at)))
	default:
		r.reject(at, "must be a string") // expect would repeat a number
	}
}

func decodeInt(r *report, at *place, target reflect.Value) {
	if !expect(r, at, kindNumber, "a whole number") {
		return
	}
	// Programs that have only floating point write 70 as 70.0.
	number, err := strconv.ParseInt(strings.TrimSuffix(at.node.text, ".0"), 10, 32)
	if err != nil {
		r.reject(at, "must be a whole number of up to 9 decimal digits, not %s", clip(at.node.text, maxQuotedLength))
		return
	}
	target.SetInt(number)
}

func decodeList(r *report, at *place, target reflect.Value) {
	if !expect(r, at, kindList, "a list") {
		return
	}
	count := len(at.node.items)
	target.Set(reflect.MakeSlice(target.Type(), count, count))
	for i := range count {
		decode(r, at.item(i), target.Index(i))
	}
}

func decodeMap(r *report, at *place, target reflect.Value) {
	if !expect(r, at, kindObject, "an object") {
		return
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, m := range distinctMembers(r, at) {
		value := reflect.New(target.Type().Elem()).Elem()
		decode(r, at.member(m), value)
		target.SetMapIndex(reflect.ValueOf(m.key), value)
	}
}

// distinctMembers reports the repeated keys of an object, and returns the first member of each.
func distinctMembers(r *report, at *place) []member {
	distinct := make([]member, 0, len(at.node.members))
	firstLine := map[string]int{}
	for _, m := range at.node.members {
		if line, repeated := firstLine[m.key]; repeated {
			r.fault(at.member(m), "is a duplicate key; the first is on line %d", line)
			continue
		}
		firstLine[m.key] = m.line
		distinct = append(distinct, m)
	}
	return distinct
}

func decodeStruct(r *report, at *place, target reflect.Value) {
	fields := fieldsOf(target.Type())
	short := slices.IndexFunc(fields, func(f field) bool { return f.short })
	description, shortKind := "a string or an object", kindString
	switch {
	case short < 0:
		description = "an object"
	case target.Field(fields[short].index).Type() == reflect.TypeFor[*bool]():
		description, shortKind = "true, false or an object", kindBool
	case target.Field(fields[short].index).Kind() == reflect.Slice:
		description, shortKind = "a list or an object", kindList
	}
	switch {
	case short >= 0 && at.node.kind == shortKind:
		decode(r, at, target.Field(fields[short].index))
	case at.node.kind == kindObject:
		decodeFields(r, at, target, fields)
	default:
		r.reject(at, "must be %s, not %s; its fields are %s", description, at.node.describe(), strings.Join(namesOf(fields), ", "))
		return
	}
	if c, ok := target.Addr().Interface().(checker); ok && !r.secrets.skimming {
		c.check(r, at)
	}
}

func decodeFields(r *report, at *place, target reflect.Value, fields []field) {
	var misspelled []string
	for _, m := range distinctMembers(r, at) {
		switch i := slices.IndexFunc(fields, func(f field) bool { return f.name == m.key }); {
		case i >= 0:
			if m.value.present() {
				decode(r, at.member(m), target.Field(fields[i].index))
			}
		default:
			if meant := reportUnknown(r, at.member(m), m.key, fields, homeOf(m.key, target.Type())); meant != "" {
				misspelled = append(misspelled, meant)
			}
		}
	}
	for _, f := range fields {
		meant := slices.Contains(misspelled, f.name)
		if !f.required && !meant {
			continue
		}
		switch missing := at.field(f.name); {
		case missing.node.present():
		case meant:
			r.skip(missing)
		default:
			r.reject(missing, "is required")
		}
	}
}

// reportUnknown returns the name that was probably meant, if there is one.
func reportUnknown(r *report, at *place, key string, fields []field, home string) string {
	names := namesOf(fields)
	meant := nearest(key, names)
	switch {
	case meant != "":
		r.fault(at, "unknown field %s; did you mean %q?", quote(key), meant)
	case home != "":
		r.fault(at, "unknown field %s; one of that name belongs in %q, and the fields here are %s", quote(key), home, strings.Join(names, ", "))
	default:
		r.fault(at, "unknown field %s; the fields here are %s", quote(key), strings.Join(names, ", "))
	}
	return meant
}

func namesOf(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}
