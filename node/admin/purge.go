package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/proxy/hostname"
	"lintel/raftfsm"
)

const (
	maxPurgeSize = 128 << 10
	// maxPurgeNames bounds a purge's paths and tags, each counted once for each host.
	maxPurgeNames = 1000
	maxPurgePath  = 2048
	maxPurgeTag   = 256

	purgeExample = `{"paths": ["/a.css", "/img/*"]}, {"tags": ["blue"]} or {"all": true}`
)

func (a *API) purgeTenant(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxPurgeSize)
	if err != nil {
		return err
	}
	purge, faults := parsePurge(text)
	if len(faults) > 0 {
		return invalid("the purge", faults)
	}
	purge.Tenant = r.PathValue("name")
	result, err := a.propose(r, raftfsm.Command{Purge: &purge})
	switch {
	case err != nil:
		return err
	case result.Refused && result.Rejections[0].Code == raftfsm.UnknownHost:
		return invalid("the purge", tenant.Errors{{Path: "hosts", Line: 1, Message: result.Rejections[0].Message}})
	case result.Refused:
		return refused(result.Rejections)
	}
	outcome, err := a.Purger.AwaitEverywhere(r.Context(), result.Index)
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, api.Purge{Name: purge.Tenant, Purged: outcome.Purged, Lapsed: outcome.Lapsed})
}

func parsePurge(text []byte) (purge raftfsm.Purge, faults tenant.Errors) {
	blame := func(path, message string) {
		if message != "" {
			faults = append(faults, tenant.FieldError{Path: path, Line: 1, Message: message})
		}
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		blame("", "it must be a JSON object such as "+purgeExample)
		return purge, faults
	}
	list := func(name string, into *[]string, check func(*string) string) {
		if json.Unmarshal(fields[name], into) != nil || len(*into) > maxPurgeNames {
			blame(name, fmt.Sprintf("must be a list of up to %d strings", maxPurgeNames))
			return
		}
		for i := range *into {
			blame(fmt.Sprintf("%s[%d]", name, i), check(&(*into)[i]))
		}
	}
	var all bool
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch name {
		case "paths":
			list(name, &purge.Paths, checkPurgePath)
		case "tags":
			list(name, &purge.Tags, checkPurgeTag)
		case "hosts":
			if list(name, &purge.Hosts, normalizePurgeHost); len(purge.Hosts) == 0 && len(faults) == 0 {
				blame(name, "is empty; leave it out to purge on every host")
			}
		case "all":
			if json.Unmarshal(fields[name], &all) != nil {
				blame(name, "must be true or false")
			}
		default:
			blame(name, "unknown field; a purge has paths, tags, all and hosts")
		}
	}
	switch names := len(purge.Paths) + len(purge.Tags); {
	case len(faults) > 0:
	case all && names > 0:
		blame("all", "cannot be given with paths or tags")
	case all:
		purge.Paths = []string{"/*"}
	case names == 0:
		blame("", "it names nothing to purge; send "+purgeExample)
	case names*max(1, len(purge.Hosts)) > maxPurgeNames:
		blame("", fmt.Sprintf("it has more than %d paths and tags, each counted once for each host; send several, or use a prefix", maxPurgeNames))
	}
	slices.Sort(purge.Hosts)
	return purge, faults
}

func checkPurgePath(path *string) string {
	beforeQuery, _, _ := strings.Cut(*path, "?")
	switch {
	case !strings.HasPrefix(*path, "/"):
		return `must begin with "/"; a host goes in hosts`
	case len(*path) > maxPurgePath:
		return fmt.Sprintf("is longer than %d bytes", maxPurgePath)
	case strings.ContainsFunc(*path, unicode.IsControl):
		return "must have no control characters"
	case strings.Contains(strings.TrimSuffix(beforeQuery, "*"), "*"):
		return `may have "*" only at its end; write %2A for the character itself`
	}
	return ""
}

func checkPurgeTag(tag *string) string {
	switch {
	case *tag == "" || len(*tag) > maxPurgeTag:
		return fmt.Sprintf("must have 1 to %d bytes", maxPurgeTag)
	case strings.ContainsAny(*tag, ", ") || strings.ContainsFunc(*tag, unicode.IsControl):
		return "must be one tag, without commas, spaces or control characters"
	}
	return ""
}

func normalizePurgeHost(host *string) string {
	name := strings.TrimPrefix(*host, "*.")
	normal, ok := hostname.Normalize([]byte(strings.TrimSuffix(*host, name)), []byte(name))
	if !ok {
		return "must be a host, such as www.example.com or *.example.com"
	}
	*host = string(normal)
	return ""
}
