// Package derive makes the files of package schema from the code: shapes from types and their tags,
// descriptions from doc comments, and the choices and ranges of a tenant's fields from the parser itself.
//
// Only tests import it, since it reads the module's source. Nothing is shared between calls. Whatever lacks
// a description is an error, and all such are reported at once. A new route needs a line in operations.go.
package derive

import "encoding/json"

// schema is the part of JSON Schema that is needed here, and that draft-07 and 2020-12 agree on.
type schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Ref         string `json:"$ref,omitempty"`

	Type    string    `json:"type,omitempty"`
	AnyOf   []*schema `json:"anyOf,omitempty"`
	Enum    []literal `json:"enum,omitempty"`
	Format  string    `json:"format,omitempty"`
	Pattern string    `json:"pattern,omitempty"`
	// PatternError is what editors say in place of the pattern.
	PatternError string `json:"patternErrorMessage,omitempty"`
	Minimum      *int   `json:"minimum,omitempty"`
	Maximum      *int   `json:"maximum,omitempty"`

	Items    *schema `json:"items,omitempty"`
	MinItems int     `json:"minItems,omitempty"`

	Required   []string           `json:"required,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Others     *others            `json:"additionalProperties,omitempty"`

	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// literal is a JSON value.
type literal = json.RawMessage

// others is the schema of the properties that an object does not name. Without one, they are refused.
type others struct{ values *schema }

func (o others) MarshalJSON() ([]byte, error) {
	if o.values == nil {
		return []byte("false"), nil
	}
	return render(o.values)
}

func typed(name string) *schema { return &schema{Type: name} }

func anyOf(forms ...*schema) *schema { return &schema{AnyOf: forms} }

func oneOfWords(words ...string) *schema {
	s := typed("string")
	for _, word := range words {
		quoted, _ := json.Marshal(word) // a string cannot fail
		s.Enum = append(s.Enum, quoted)
	}
	return s
}
