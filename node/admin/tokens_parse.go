package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/proxy/guard"
	"lintel/raftfsm"
)

const (
	// maxScopeEntries bounds each list of a scope.
	maxScopeEntries = 100
	maxTokenLife    = 100 * 365 * 24 * time.Hour
)

// parseToken finds every fault. Whatever is empty or misspelled is one, as it would otherwise grant more than was meant.
func parseToken(text []byte, now time.Time) (token raftfsm.Token, faults tenant.Errors) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil || fields == nil {
		return token, tenant.Errors{{Line: 1, Message: `it must be a JSON object, such as {"name": "ci", "role": "write", "expires_in": "720h"}`}}
	}
	complain := func(field, message string) {
		at := max(0, bytes.Index(text, []byte(`"`+field+`"`)))
		faults = append(faults, tenant.FieldError{Path: field, Line: 1 + bytes.Count(text[:at], []byte("\n")), Message: message})
	}
	form := tokenForm{now: now}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if err := form.set(field, fields[field]); err != nil {
			complain(field, err.Error())
		}
	}
	for _, field := range []string{"name", "role"} {
		if fields[field] == nil {
			complain(field, "is required")
		}
	}
	if fields["expires"] != nil && fields["expires_in"] != nil {
		complain("expires", "cannot go with expires_in")
	}
	switch scope := form.Scope; {
	case scope == nil:
	case fields["tenants"] == nil:
		complain("tenants", `is required with the rest of a scope; ["*"] stands for all`)
	case form.Role == raftfsm.Administrator:
		complain("role", "an administrator cannot be held to a scope: use write")
	case scope.Origins == nil:
		scope.Origins = []string{"public"}
	}
	return form.Token, faults
}

type tokenForm struct {
	raftfsm.Token
	now time.Time
}

func (f *tokenForm) set(field string, value json.RawMessage) (err error) {
	var text string
	_ = json.Unmarshal(value, &text) // what is no string stays empty, and is refused as that
	switch field {
	case "name":
		if f.Name = text; tenant.CheckName(text) != nil {
			return errors.New(`must be a short name of a-z, 0-9, "-", "_" and ".", starting with a letter or a digit`)
		}
	case "role":
		if f.Role = raftfsm.Role(text); !slices.Contains([]raftfsm.Role{raftfsm.Reader, raftfsm.Writer, raftfsm.Administrator}, f.Role) {
			return fmt.Errorf("must be read, write or admin, not %.40s", value)
		}
	case "expires_in":
		life, bad := time.ParseDuration(text)
		if f.Expires = f.now.Add(life).UTC(); bad != nil || life <= 0 || life > maxTokenLife {
			return fmt.Errorf(`must be a duration such as "30m" or "720h", above zero and within a century, not %.40s`, value)
		}
	case "expires":
		end, bad := time.Parse(time.RFC3339, text)
		if f.Expires = end.UTC(); bad != nil || !end.After(f.now) || end.Sub(f.now) > maxTokenLife {
			return fmt.Errorf(`must be a time such as "2040-01-02T15:04:05Z", in the future and within a century, not %.40s`, value)
		}
	case "tenants":
		f.scope().Tenants, err = parseList(value, namePattern)
	case "profiles":
		f.scope().Profiles, err = parseList(value, namePattern)
	case "certificates":
		f.scope().Certificates, err = parseList(value, namePattern)
	case "datasets":
		f.scope().Datasets, err = parseList(value, namePattern)
	case "hosts":
		f.scope().Hosts, err = parseList(value, hostPattern)
	case "origins":
		f.scope().Origins, err = parseList(value, func(text string) (string, error) { return text, guard.CheckPattern(text) })
	default:
		return errors.New("unknown field; a token has name, role, expires_in or expires, tenants, hosts, origins, profiles, certificates and datasets")
	}
	return err
}

func (f *tokenForm) scope() *raftfsm.Scope {
	if f.Scope == nil {
		f.Scope = &raftfsm.Scope{}
	}
	return f.Scope
}

func parseList(value json.RawMessage, respell func(string) (string, error)) (list []string, err error) {
	if json.Unmarshal(value, &list) != nil || len(list) == 0 || len(list) > maxScopeEntries {
		return nil, fmt.Errorf("must be a list of 1 to %d strings", maxScopeEntries)
	}
	for i := range list {
		if list[i], err = respell(list[i]); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func namePattern(text string) (string, error) {
	if text != "*" && tenant.CheckName(strings.TrimSuffix(text, "*")) != nil {
		return "", fmt.Errorf(`%.80q is not a name, or the start of one and then "*"`, text)
	}
	return text, nil
}

func hostPattern(text string) (string, error) {
	host, ok := lookupSpelling(text)
	if !ok || strings.Contains(strings.TrimPrefix(host, "*."), "*") {
		return "", fmt.Errorf(`%.300q is not a host, or "*." and a suffix`, text)
	}
	return host, nil
}
