package rules

import (
	"lintel/cache/tenant/expr"
	"lintel/proxy/exchange"
)

// headerEdit changes one header.
type headerEdit struct {
	op    expr.Edit
	name  []byte
	value *template
	// separator joins an appended value to the last line. If it is "", the value gets a line of its own.
	separator string
	// loose takes "_" for "-", as origins do that turn names into variables. A client could otherwise
	// send X_User beside the X-User that a rule vouches for.
	loose bool
}

func separatorOf(name []byte) string {
	switch {
	case exchange.EqualFold(name, "Set-Cookie"):
		return ""
	case exchange.EqualFold(name, "Cookie"):
		return "; "
	}
	return ", "
}

func (e *headerEdit) names(field exchange.Field) bool {
	if len(field.Name) != len(e.name) {
		return false
	}
	for i, c := range field.Name {
		if e.fold(c) != e.fold(e.name[i]) {
			return false
		}
	}
	return true
}

func (e *headerEdit) fold(c byte) byte {
	switch {
	case c-'A' < 26:
		return c | 0x20
	case c == '_' && e.loose && e.op != expr.Append:
		return '-'
	}
	return c
}

// remove is Header.DeleteFunc without a call for each field, which took a fifth of the time of a usual set.
func (e *headerEdit) remove(h *exchange.Header) {
	all, kept := *h, 0
	for i := range all {
		if len(all[i].Name) == len(e.name) && e.names(all[i]) {
			continue
		}
		if kept < i {
			all[kept] = all[i]
		}
		kept++
	}
	clear(all[kept:])
	*h = all[:kept]
}

func (e *headerEdit) apply(h *exchange.Header, f *Facts, captures []capture) {
	if !f.spend(len(*h)) {
		return
	}
	if e.op != expr.Append {
		e.remove(h)
	}
	if e.op == expr.Delete {
		return
	}
	value := e.value.headerValue(f, captures)
	if e.op == expr.Append && len(value) == 0 {
		return
	}
	if e.op == expr.Append && e.separator != "" {
		for i := len(*h) - 1; i >= 0; i-- {
			if field := (*h)[i]; e.names(field) && len(field.Value) > 0 {
				start := len(f.text)
				f.text = append(append(append(f.text, field.Value...), e.separator...), value...)
				(*h)[i].Value = f.since(start)
				return
			}
		}
	}
	h.Add(e.name, value)
}
