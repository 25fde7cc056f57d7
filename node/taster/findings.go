package taster

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"lintel/proxy"
	"lintel/proxy/sample"
)

const (
	maxFindings = 20
	// maxNamedOrigins is how many a sentence lists.
	maxNamedOrigins = 3
)

// Finding is one way in which some of the recent requests would fare differently.
type Finding struct {
	// Kind is what sort of difference it is.
	Kind string `json:"kind"`
	// Share is of all the recent requests, from 0 to 1.
	Share float64 `json:"share"`
	// Sentence says it for people.
	Sentence string `json:"sentence"`
	// Example is the commonest such request, and From and To are its fates.
	Example Example    `json:"example"`
	From    proxy.Fate `json:"from"`
	To      proxy.Fate `json:"to"`
}

// Example is a request, fit to be shown.
type Example struct {
	// Scheme is http or https.
	Scheme string `json:"scheme"`
	// Method is the request's.
	Method string `json:"method"`
	// Host is without its port.
	Host string `json:"host"`
	// Path is without its query.
	Path string `json:"path"`
}

// effect is what the requests of one finding have in common. Its clause follows "would now".
type effect struct{ kind, clause string }

// find relies on the heaviest of the recent requests coming first.
func (c *Contrast) find(asked *Comparison, before, after []proxy.Fate) {
	total := sample.Total(asked.Recent)
	findings := map[effect]*Finding{}
	for i, request := range asked.Recent {
		from, to, heir := before[i], after[i], asked.Heirs[request.Host]
		found := effects(from, to, request.Host, heir)
		if len(found) > 0 {
			c.Different += request.Weight / total
		}
		if to.UnknownHost && heir != "" {
			to.Status = 0 // that is for the heir to say
		}
		for _, e := range found {
			if findings[e] == nil {
				findings[e] = &Finding{Kind: e.kind, Example: exampleOf(request.Request), From: shown(from), To: shown(to)}
			}
			findings[e].Share += request.Weight / total
		}
	}
	for e, f := range findings {
		f.Sentence, f.Share = f.sentence(e.clause), rounded(f.Share)
		c.Findings = append(c.Findings, *f)
	}
	slices.SortFunc(c.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Sentence, b.Sentence))
	})
	c.Findings, c.Different = c.Findings[:min(len(c.Findings), maxFindings)], rounded(c.Different)
}

func effects(from, to proxy.Fate, host, heir string) []effect {
	switch dropped := to.UnknownHost && !from.UnknownHost; {
	case dropped && heir != "":
		return []effect{{"host_dropped", fmt.Sprintf("go to the tenant %s, which would have the host %s", heir, host)}}
	case to.BlockedBy != "" && from.BlockedBy == "":
		return []effect{{"blocked", fmt.Sprintf("be blocked by the WAF (%s), with %d", to.BlockedBy, to.Status)}}
	case to.Status != 0 && to.Status == from.Status && to.Location == from.Location:
		return nil
	case dropped:
		return []effect{{"host_dropped", fmt.Sprintf("get %d, because no tenant would have the host", to.Status)}}
	case to.Location != "":
		return []effect{{"redirect", fmt.Sprintf("be redirected with %d", to.Status)}}
	case to.Status != 0:
		return []effect{{"status", fmt.Sprintf("get %d", to.Status)}}
	case from.Status != 0:
		return []effect{{"forwarded", fmt.Sprintf("go to the origin group %s instead of getting %d", to.OriginGroup, from.Status)}}
	}
	var found []effect
	switch {
	case to.OriginGroup != from.OriginGroup:
		found = append(found, effect{"origin_group", fmt.Sprintf("go to the origin group %s instead of %s", to.OriginGroup, from.OriginGroup)})
	case !slices.Equal(to.Origins, from.Origins):
		found = append(found, effect{"origins", fmt.Sprintf("go to %s instead of %s", listOrigins(to.Origins), listOrigins(from.Origins))})
	case to.Terms != from.Terms:
		found = append(found, effect{"origin_settings", fmt.Sprintf("go to the origins of the group %s with another priority, weight, region, Host header or protocol", to.OriginGroup)})
	}
	if to.Needs != from.Needs && to.Needs == "" {
		found = append(found, effect{"access", "be served without " + from.Needs})
	} else if to.Needs != from.Needs {
		found = append(found, effect{"access", "need " + to.Needs})
	}
	if to.OriginPath != from.OriginPath {
		found = append(found, effect{"origin_path", "reach the origin with another path"})
	}
	return found
}

func listOrigins(urls []string) string {
	switch more := len(urls) - maxNamedOrigins; {
	case len(urls) == 0:
		return "no origin"
	case more > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(urls[:maxNamedOrigins], ", "), more)
	}
	return strings.Join(urls, ", ")
}

func (f *Finding) sentence(clause string) string {
	request := f.Example.Path
	switch f.Kind {
	case "host_dropped":
		request = f.Example.Scheme + "://" + f.Example.Host + request
	case "redirect":
		clause += ", this one to " + f.To.Location
	case "origin_path":
		clause += fmt.Sprintf(", this one as %s instead of %s", f.To.OriginPath, f.From.OriginPath)
	}
	return fmt.Sprintf("%s of recent requests, for example %s %s, would now %s", percent(f.Share), f.Example.Method, request, clause)
}

// percent never rounds some requests to none, or to all.
func percent(share float64) string {
	switch whole := math.Round(share * 100); {
	case whole == 0:
		return "Under 1%"
	case whole == 100 && rounded(share) < 1:
		return "Over 99%"
	default:
		return fmt.Sprintf("%.0f%%", whole)
	}
}

func rounded(share float64) float64 {
	const places = 1e6
	return math.Round(share*places) / places
}

func exampleOf(r sample.Request) Example {
	e := Example{Scheme: "http", Method: printable(r.Method), Host: r.Host, Path: printable(r.Path)}
	if r.TLS {
		e.Scheme = "https"
	}
	return e
}

func shown(f proxy.Fate) proxy.Fate {
	f.Location, f.OriginPath, f.Terms = printable(f.Location), printable(f.OriginPath), ""
	return f
}

// printable escapes, as a URL does, the bytes by which a client could steer the terminal of whoever reads a plan.
func printable(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
