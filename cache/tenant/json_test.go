package tenant

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func anyJSON(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny(),
		rapid.StringN(0, 20, 20).AsAny(), rapid.StringOfN(rapid.RuneFrom([]rune(`"\,:]} `)), 0, 5, 5).AsAny(),
	}
	if depth > 0 {
		inner := anyJSON(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.StringN(0, 5, 20), inner, 0, 4).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func plain(n *node) (value any) {
	switch n.kind {
	case kindString:
		return n.text
	case kindList:
		items := []any{}
		for _, item := range n.items {
			items = append(items, plain(item))
		}
		return items
	case kindObject:
		members := map[string]any{}
		for _, m := range n.members {
			members[m.key] = plain(m.value)
		}
		return members
	default:
		_ = json.Unmarshal([]byte(n.text), &value) // null has no text, and stays nil
		return value
	}
}

func TestJSONIsReadAsTheStandardLibraryReadsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := anyJSON(3).Draw(t, "value")
		compact, _ := json.Marshal(value)
		spaced, _ := json.MarshalIndent(value, " ", "\t")
		for _, text := range [][]byte{compact, spaced} {
			var want any
			if err := json.Unmarshal(text, &want); err != nil {
				t.Fatal(err)
			}
			if tree, errs := readJSON(string(text)); errs != nil || !reflect.DeepEqual(plain(tree), want) {
				t.Fatalf("%s: got %v, %v", text, plain(tree), errs)
			}
		}
	})
}
