package translate

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

const (
	tenantWAF                                   = 17
	wafMode, wafManaged, wafRules, wafBlockPage = 0, 1, 2, 3

	usualRateWindow      = time.Minute
	usualValuesPerClient = 16
)

func waf(b *flatbuffers.Builder, w *tenant.WAF) flatbuffers.UOffsetT {
	if w == nil {
		return absent
	}
	mode := map[string]fb.WafMode{"prevention": fb.WafModePrevention, "detection": fb.WafModeDetection}[w.Mode]
	return wafOf(b, mode, managed(b, w.Managed), optionalVector(b, w.Rules, wafRule), blockPage(b, w.BlockPage))
}

func wafOf(b *flatbuffers.Builder, mode fb.WafMode, managed, rules, page flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	fb.WafStart(b)
	fb.WafAddManaged(b, managed)
	fb.WafAddRules(b, rules)
	fb.WafAddBlockPage(b, page)
	fb.WafAddMode(b, mode)
	return fb.WafEnd(b)
}

func (l linker) waf() flatbuffers.UOffsetT {
	s, present := l.root.inner(tenantWAF)
	if !present {
		return absent
	}
	return wafOf(l.b, fb.WafMode(s.byte(wafMode)), s.whole(wafManaged), s.whole(wafRules), s.whole(wafBlockPage))
}

func wafRule(b *flatbuffers.Builder, r tenant.WAFRule) flatbuffers.UOffsetT {
	name, when, redirect, limit := b.CreateString(r.Name), optionalVector(b, r.When, condition), absent, rateLimit(b, r.RateLimit)
	if r.Redirect != nil {
		redirect = destination(b, *r.Redirect, http.StatusFound)
	}
	fb.WafRuleStart(b)
	fb.WafRuleAddName(b, name)
	fb.WafRuleAddWhen(b, when)
	fb.WafRuleAddRedirect(b, redirect)
	fb.WafRuleAddRateLimit(b, limit)
	fb.WafRuleAddAction(b, map[string]fb.WafAction{
		"allow": fb.WafActionAllow, "block": fb.WafActionBlock, "log": fb.WafActionLog, "redirect": fb.WafActionRedirect, "rate_limit": fb.WafActionRateLimit,
	}[r.Action])
	return fb.WafRuleEnd(b)
}

func rateLimit(b *flatbuffers.Builder, l *tenant.RateLimit) flatbuffers.UOffsetT {
	if l == nil {
		return absent
	}
	name := optionalString(b, l.Name)
	fb.RateLimitStart(b)
	fb.RateLimitAddWindow(b, int64(*cmp.Or(l.Window, new(tenant.Duration(usualRateWindow)))))
	fb.RateLimitAddRequests(b, orZero(l.Requests))
	fb.RateLimitAddValuesPerClient(b, cmp.Or(orZero(l.ValuesPerClient), usualValuesPerClient))
	fb.RateLimitAddName(b, name)
	fb.RateLimitAddBy(b, map[string]fb.RateKey{"header": fb.RateKeyHeader, "cookie": fb.RateKeyCookie}[l.By])
	return fb.RateLimitEnd(b)
}

func blockPage(b *flatbuffers.Builder, p *tenant.BlockPage) flatbuffers.UOffsetT {
	if p == nil {
		return absent
	}
	return answer(b, &tenant.Answer{Status: cmp.Or(p.Status, new(http.StatusForbidden)), ContentType: p.ContentType, Body: p.Body})
}

func managed(b *flatbuffers.Builder, m *tenant.Managed) flatbuffers.UOffsetT {
	if m == nil {
		return absent
	}
	disabled, exclusions := ruleIDs(b, m.DisabledRules), optionalVector(b, m.Exclusions, exclusion)
	opaque := optionalVector(b, m.OpaqueTypes, (*flatbuffers.Builder).CreateString)
	fb.ManagedStart(b)
	fb.ManagedAddOpaqueTypes(b, opaque)
	fb.ManagedAddDisabledRules(b, disabled)
	fb.ManagedAddExclusions(b, exclusions)
	if m.AnomalyThreshold != nil {
		fb.ManagedAddAnomalyThreshold(b, uint32(*m.AnomalyThreshold))
	}
	if m.BodyLimit != nil {
		fb.ManagedAddBodyLimit(b, uint32(*m.BodyLimit))
	}
	if m.ParanoiaLevel != nil {
		fb.ManagedAddParanoiaLevel(b, byte(*m.ParanoiaLevel))
	}
	fb.ManagedAddEnabled(b, m.Enabled == nil || *m.Enabled)
	fb.ManagedAddBlockOversize(b, m.OversizeBody == "block")
	return fb.ManagedEnd(b)
}

func exclusion(b *flatbuffers.Builder, e tenant.Exclusion) flatbuffers.UOffsetT {
	name, rules := b.CreateString(e.Name), ruleIDs(b, e.Rules)
	fb.ExclusionStart(b)
	fb.ExclusionAddName(b, name)
	fb.ExclusionAddRules(b, rules)
	fb.ExclusionAddField(b, map[string]fb.Exempt{"header": fb.ExemptHeader, "cookie": fb.ExemptCookie, "arg": fb.ExemptArg}[e.Field])
	return fb.ExclusionEnd(b)
}

func ruleIDs(b *flatbuffers.Builder, ids []int) flatbuffers.UOffsetT {
	if len(ids) == 0 {
		return absent
	}
	b.StartVector(flatbuffers.SizeUint32, len(ids), flatbuffers.SizeUint32)
	for _, id := range slices.Backward(ids) {
		b.PrependUint32(uint32(id))
	}
	return b.EndVector(len(ids))
}

func verifyWAF(w *fb.Waf, room int) error {
	if w == nil {
		return nil
	}
	var (
		v = ruleReader{room}
		r fb.WafRule
		c fb.Condition
	)
	w.Mode()
	v.answer(w.BlockPage(nil))
	v.managed(w.Managed(nil))
	for i := range v.count(w.RulesLength()) {
		w.Rules(&r, i)
		r.Name()
		r.Action()
		for j := range v.count(r.WhenLength()) {
			r.When(&c, j)
			v.condition(&c)
		}
		readDestination(r.Redirect(nil))
		if l := r.RateLimit(nil); l != nil {
			l.Name()
			if l.Requests() == 0 || l.Window() <= 0 || l.ValuesPerClient() == 0 || l.By() > fb.RateKeyCookie {
				return errors.New("a rate limit lacks a rate or a known key")
			}
		}
	}
	if v.room < 0 {
		return errTooManyRules
	}
	return nil
}

func (v *ruleReader) managed(m *fb.Managed) {
	if m == nil {
		return
	}
	m.Enabled()
	m.ParanoiaLevel()
	m.AnomalyThreshold()
	m.BodyLimit()
	m.BlockOversize()
	for i := range v.count(m.DisabledRulesLength()) {
		m.DisabledRules(i)
	}
	for i := range v.count(m.OpaqueTypesLength()) {
		m.OpaqueTypes(i)
	}
	var e fb.Exclusion
	for i := range v.count(m.ExclusionsLength()) {
		m.Exclusions(&e, i)
		e.Field()
		e.Name()
		for j := range v.count(e.RulesLength()) {
			e.Rules(j)
		}
	}
}
