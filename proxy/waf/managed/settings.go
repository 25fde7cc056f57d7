package managed

import (
	"github.com/corazawaf/coraza/v3/types/variables"

	"lintel/cache/fb"
)

const (
	maxParanoia = 4
	// maxBodyLimit is the most that any tenant may have inspected.
	maxBodyLimit = 1 << 20
)

// Settings is what a tenant chooses. Every default has been filled in.
type Settings struct {
	Paranoia      int
	Threshold     int
	Disabled      []int
	Exclusions    []Exclusion
	BodyLimit     int
	BlockOversize bool
	OpaqueTypes   []string // in lower case; "image/*" is a whole family
}

// Exclusion hides one field, both name and value, from some rules.
type Exclusion struct {
	Field fb.Exempt
	Name  string
	Rules []int // none for all
}

// SettingsOf copies all that it needs.
func SettingsOf(m *fb.Managed) Settings {
	s := Settings{
		Paranoia: int(m.ParanoiaLevel()), Threshold: int(m.AnomalyThreshold()), Disabled: idsOf(m.DisabledRulesLength(), m.DisabledRules),
		BodyLimit: int(m.BodyLimit()), BlockOversize: m.BlockOversize(),
	}
	for i := range m.OpaqueTypesLength() {
		s.OpaqueTypes = append(s.OpaqueTypes, string(m.OpaqueTypes(i)))
	}
	var e fb.Exclusion
	for i := range m.ExclusionsLength() {
		m.Exclusions(&e, i)
		s.Exclusions = append(s.Exclusions, Exclusion{e.Field(), string(e.Name()), idsOf(e.RulesLength(), e.Rules)})
	}
	return s
}

func idsOf(length int, at func(int) uint32) (ids []int) {
	for i := range length {
		ids = append(ids, int(at(i)))
	}
	return ids
}

// collectionsOf is where Coraza keeps a field.
func collectionsOf(field fb.Exempt) []variables.RuleVariable {
	switch field {
	case fb.ExemptHeader:
		return []variables.RuleVariable{variables.RequestHeaders, variables.RequestHeadersNames}
	case fb.ExemptCookie:
		return []variables.RuleVariable{variables.RequestCookies, variables.RequestCookiesNames}
	default:
		return []variables.RuleVariable{
			variables.Args, variables.ArgsNames, variables.ArgsGet, variables.ArgsGetNames, variables.ArgsPost, variables.ArgsPostNames,
		}
	}
}
