package translate_test

import (
	"fmt"

	"pgregory.net/rapid"

	"lintel/cache/fb"
)

// drawnActions say every field, so that to merge two by key is to replace one with the other.
func drawnActions() *rapid.Generator[any] {
	return oneOf(object{"javascript": "1", "on_error": "reject", "timeout": "5ms", "memory": "2MiB", "hooks": []any{"request"}},
		object{"javascript": "2", "on_error": "continue", "timeout": "1s", "memory": "3MiB", "hooks": []any{"response"}})
}

func actionsOf(root *fb.Tenant) (all []string) {
	var (
		a     fb.EdgeAction
		route fb.Route
	)
	for i := range root.RoutesLength() {
		root.Routes(&route, i)
		all = append(all, "calls "+string(route.Action()))
	}
	for i := range root.ActionsLength() {
		root.Actions(&a, i)
		all = append(all, fmt.Sprintln(string(a.Name()), string(a.Source()), a.Rejects(), a.Timeout(), a.Memory(), a.AtRequest(), a.AtResponse()))
	}
	return all
}
