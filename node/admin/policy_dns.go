package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"lintel/cache/cidrset"
	"lintel/cache/tenant"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// decodeDNSPatch takes null to remove it all, and for a list or a map to empty that.
func decodeDNSPatch(value json.RawMessage, complain func(field, message string)) *pipeline.DNSPatch {
	const known = "name, ttl, nameservers, networks, countries and last_resort"
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		complain("dns", `must be an object such as {"name": "edge.example.com"}, with `+known)
		return nil
	}
	patch := &pipeline.DNSPatch{Remove: fields == nil}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		var err error
		switch value := fields[field]; field {
		case "name":
			if json.Unmarshal(value, &patch.Name) != nil || patch.Name == nil {
				patch.Name, err = nil, errors.New(`must be a host name such as "edge.example.com"; "dns": null removes it all`)
			} else {
				*patch.Name, err = parseHost(*patch.Name)
			}
		case "ttl":
			patch.TTL, err = decodeTTL(value)
		case "nameservers":
			patch.Nameservers, err = decodeList(value, parseHost)
		case "networks":
			patch.Networks, err = decodeRegions(value, `{"eu": ["192.0.2.0/24"]}`, parseNetwork)
		case "countries":
			patch.Countries, err = decodeRegions(value, `{"eu": ["DE", "FR"]}`, func(code string) (string, error) { return strings.ToUpper(code), nil })
		case "last_resort":
			patch.LastResort, err = decodeList(value, parseAddress)
		default:
			err = errors.New("unknown field; dns has " + known)
		}
		if err != nil {
			complain("dns."+field, err.Error())
		}
	}
	return patch
}

// checkDNSHasName refuses a patch that would be lost for want of one.
func (a *API) checkDNSHasName(patch pipeline.PolicyPatch) error {
	if patch.DNS == nil || patch.DNS.Remove {
		return nil
	}
	var after pipeline.Policy
	if err := a.Cluster.State.Read(func(v raftfsm.View) { after = v.Policy().With(patch) }); err != nil || after.DNS != nil {
		return err
	}
	return invalid("the policy", tenant.Errors{{Path: "dns.name", Line: 1, Message: `is needed, since the policy has none yet: give one such as "edge.example.com"`}})
}

// decodeTTL also takes a number of seconds, as zone files have it.
func decodeTTL(value json.RawMessage) (ttl *pipeline.Duration, err error) {
	var seconds *int32
	if json.Unmarshal(value, &seconds) == nil && seconds != nil {
		value = fmt.Appendf(nil, `"%ds"`, *seconds)
	}
	if problem := decodeField(value, &ttl, `a duration such as "10s", or a number of seconds`); problem != "" {
		return nil, errors.New(problem)
	}
	return ttl, nil
}

// decodeList takes one string for a list of one, and drops repeats.
func decodeList[T comparable](value json.RawMessage, parse func(string) (T, error)) ([]T, error) {
	var texts []string
	if json.Unmarshal(value, &texts) != nil {
		if texts = []string{""}; json.Unmarshal(value, &texts[0]) != nil {
			return nil, fmt.Errorf("must be a list of strings, not %.40s", value)
		}
	}
	items := []T{}
	for _, text := range texts {
		item, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, nil
}

func decodeRegions[T comparable](value json.RawMessage, example string, parse func(string) (T, error)) (map[string][]T, error) {
	var lists map[string]json.RawMessage
	if json.Unmarshal(value, &lists) != nil {
		return nil, fmt.Errorf("must be an object with a list for each region, such as %s, not %.40s", example, value)
	}
	regions := map[string][]T{}
	for _, region := range slices.Sorted(maps.Keys(lists)) {
		items, err := decodeList(lists[region], parse)
		if err != nil {
			return nil, fmt.Errorf("under the region %.80q: %w; the form is %s", region, err, example)
		}
		regions[region] = items
	}
	return regions, nil
}

func parseHost(text string) (string, error) {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), ".")), nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := cidrset.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%.80q is not a network such as 192.0.2.0/24 or 2001:db8::/32", text)
	}
	return network, nil
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return address, fmt.Errorf("%.80q is not an IP address such as 192.0.2.1 or 2001:db8::1", text)
	}
	return address.Unmap(), nil
}
