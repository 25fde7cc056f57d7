package tenant

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Outline is the little that a cluster's posture needs to know of one document, without its profile.
// A taster makes it, and it is stored with the revision, so that nobody else has to parse the document.
type Outline struct {
	// Expires is when the certificate that the document itself holds does, or zero.
	Expires time.Time
	// Groups are in the order of their names.
	Groups []GroupOutline
}

// GroupOutline is what a document says of an origin group.
type GroupOutline struct {
	Name string
	// Origins counts those that are enabled, or is Unlisted.
	Origins int
	Probed  bool
}

// Unlisted is the count of a group whose origins are left to another document.
const Unlisted = -1

// Outline returns the document's own.
func (d *Document) Outline() (o Outline) {
	if leaf := d.Leaf(); leaf != nil {
		o.Expires = leaf.NotAfter
	}
	for _, name := range d.GroupNames() {
		group := d.Group(name)
		g := GroupOutline{Name: name, Probed: group.Probe != nil}
		if group.Origins == nil {
			g.Origins = Unlisted
		}
		for _, origin := range group.Origins {
			if origin.Enabled == nil || *origin.Enabled {
				g.Origins++
			}
		}
		o.Groups = append(o.Groups, g)
	}
	return o
}

// Group returns the named one, or one that says nothing.
func (o Outline) Group(name string) GroupOutline {
	if i, found := o.find(name); found {
		return o.Groups[i]
	}
	return GroupOutline{Name: name, Origins: Unlisted}
}

func (o Outline) find(name string) (int, bool) {
	return slices.BinarySearchFunc(o.Groups, name, func(g GroupOutline, name string) int { return cmp.Compare(g.Name, name) })
}

// GroupsOver returns the groups of the document once it is merged with a profile.
func (o Outline) GroupsOver(profile Outline) []GroupOutline {
	merged := Outline{Groups: slices.Clone(profile.Groups)}
	for _, own := range o.Groups {
		i, found := merged.find(own.Name)
		if !found {
			merged.Groups = slices.Insert(merged.Groups, i, own)
			continue
		}
		if own.Origins != Unlisted {
			merged.Groups[i].Origins = own.Origins
		}
		merged.Groups[i].Probed = merged.Groups[i].Probed || own.Probed
	}
	return merged.Groups
}

// String is such as "1798761600 api=2p default=1": the expiry in Unix time or 0, and each group's origins,
// with a p for a probe. There may be millions, so it is short.
func (o Outline) String() string {
	text := []byte("0")
	if !o.Expires.IsZero() {
		text = strconv.AppendInt(nil, o.Expires.Unix(), 10)
	}
	for _, g := range o.Groups {
		text = append(append(append(text, ' '), g.Name...), '=')
		if text = strconv.AppendInt(text, int64(g.Origins), 10); g.Probed {
			text = append(text, 'p')
		}
	}
	return string(text)
}

// ParseOutline reads what String wrote. It reports false for anything else, such as the "" of a revision that has none.
func ParseOutline(text string) (o Outline, ok bool) {
	expiry, groups, _ := strings.Cut(text, " ")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	if err != nil {
		return o, false
	}
	if seconds != 0 {
		o.Expires = time.Unix(seconds, 0).UTC()
	}
	for group := range strings.FieldsSeq(groups) {
		name, count, _ := strings.Cut(group, "=")
		count, probed := strings.CutSuffix(count, "p")
		origins, err := strconv.Atoi(count)
		if err != nil {
			return Outline{}, false
		}
		o.Groups = append(o.Groups, GroupOutline{Name: name, Origins: origins, Probed: probed})
	}
	return o, true
}
