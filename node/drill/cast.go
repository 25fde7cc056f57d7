package drill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/client"
)

const (
	// maxVisited of a backup's tenants get visitors, out of maxTried that are spread over its names.
	maxVisited = 16
	maxTried   = 64
	// trials is how often a tenant must give each node the same answer for that to be its normal one.
	trials = 3
)

// cast gives the cluster its tenants: those of a backup, if there is one, and the drill's own.
func (r *Run) cast(ctx context.Context, from *Backup, origin *Origin) error {
	if from == nil {
		return r.castOwn(ctx, "", origin)
	}
	if err := r.install(ctx, from, origin); err != nil {
		return err
	}
	// These come last, so a node that serves them has the others too.
	if err := r.castOwn(ctx, "drill-", origin); err != nil {
		return err
	}
	return r.castTheirs(ctx, from, origin)
}

func (r *Run) castOwn(ctx context.Context, prefix string, origin *Origin) error {
	r.Victim = NewTenant(prefix+"shop", origin)
	for _, name := range []string{"blog", "docs", "mail"} {
		r.Bystanders = append(r.Bystanders, NewTenant(prefix+name, origin))
	}
	var lines strings.Builder
	lines.WriteString(r.Victim.Document(origin, r.outcome.flaw...))
	for _, t := range r.Bystanders {
		lines.WriteString(t.Document(origin))
	}
	if _, err := r.Send(ctx, http.MethodPost, "/v1/tenants?wait=good", lines.String()); err != nil {
		return err
	}
	for _, t := range r.Everyone() {
		if err := r.AwaitServed(ctx, t, origin); err != nil {
			return err
		}
	}
	return nil
}

// install writes stand-ins through the ordinary routes. Nothing is restored, so the policy never arrives.
func (r *Run) install(ctx context.Context, b *Backup, origin *Origin) error {
	things := b.used()
	// Datasets need nothing and profiles only datasets, so each kind's rollouts can run side by side.
	for _, folder := range []string{tenant.Datasets, tenant.Profiles} {
		if err := r.installShared(ctx, folder, things, origin); err != nil {
			return err
		}
	}
	var lines strings.Builder
	for _, e := range b.tenants {
		lines.WriteString(b.tenant(e, origin).Document(origin))
	}
	rollout, err := r.Send(ctx, http.MethodPost, "/v1/tenants?partial=true&wait=good", lines.String())
	if problem, is := errors.AsType[*client.Problem](err); is && len(problem.Errors) > 0 {
		return fmt.Errorf("none of the backup's tenants was accepted: %w", problem.Errors)
	} else if err != nil {
		return err
	}
	r.Say("From the backup: %d of its %d tenants, with the profiles and datasets that they use.", rollout.TenantCount, b.counts.Tenants)
	r.Say("Changed: every origin is a local one, and the firewall's rate limits are out of reach.")
	r.Say("Left out: probes, certificates, ACME, client authentication, placements, traffic limits, blocks and the policy.")
	for _, fault := range rollout.Errors[:min(len(rollout.Errors), maxNamed)] {
		r.Say("Left out, as it was refused: %s (%s: %s).", b.tenants[fault.Line-1].name, fault.Path, fault.Message)
	}
	return nil
}

func (r *Run) installShared(ctx context.Context, folder string, things []entry, origin *Origin) error {
	var rollouts []string
	for _, e := range things {
		if tenant.Folder(e.name) != folder {
			continue
		}
		body := e.file
		if e.document != nil {
			body = encode(standIn(e.document, origin.URL))
		}
		rollout, err := client.Send[api.Rollout](ctx, r.API, http.MethodPut, "/v1/"+e.name, bytes.NewReader(body))
		switch refused, err := refusal(err); {
		case err != nil:
			return err
		case refused != nil:
			r.Say("Left out with its users, as it was refused: %s (%s).", e.name, verdict(refused))
		default:
			rollouts = append(rollouts, rollout.ID)
		}
	}
	for _, id := range rollouts {
		if _, err := r.Send(ctx, http.MethodGet, "/v1/rollouts/"+id+"?wait=good", ""); err != nil {
			return err
		}
	}
	return nil
}

// castTheirs adds some of a backup's tenants to the bystanders, and makes one the victim if that is sound.
func (r *Run) castTheirs(ctx context.Context, b *Backup, origin *Origin) error {
	var (
		visited, unclear []string
		ownVictim        = r.Victim
		tried            = min(len(b.tenants), maxTried)
	)
	for i := 0; i < tried && len(visited) < maxVisited; i++ {
		e := b.tenants[i*len(b.tenants)/tried]
		t := b.tenant(e, origin)
		if slices.ContainsFunc(r.Everyone(), func(own *Tenant) bool { return own.Name == t.Name }) {
			continue
		}
		answer, steady := r.learn(ctx, t)
		if !steady {
			unclear = append(unclear, t.Name)
			continue
		}
		t.normal, visited = answer.Status, append(visited, fmt.Sprintf("%v (%d)", t, answer.Status))
		if r.outcome.anyVictim && r.Victim == ownVictim && answer.Status == http.StatusOK && answer.Origin == origin.Name &&
			isPlain(e.document) && isPlain(b.profileOf(e.document)) {
			r.Victim, t = t, ownVictim
		}
		r.Bystanders = append(r.Bystanders, t)
	}
	if len(unclear) > 0 {
		r.Say("Not visited, as the front page is missing, fails or varies: %s.", some(unclear))
	}
	if len(visited) == 0 {
		return errors.Join(ctx.Err(), errors.New("none of the backup's tenants has a front page by which it could be judged"))
	}
	r.Say("Visited, and held to the answer that each gives now: %s.", some(visited))
	return nil
}

// learn returns a tenant's normal answer. A 404 is none, since a tenant that had gone would give it too.
func (r *Run) learn(ctx context.Context, t *Tenant) (normal Visit, steady bool) {
	for _, n := range r.Fleet.Nodes {
		Probe(ctx, n, t, "/") // the first may wait for a runner
		for range trials {
			v := Probe(ctx, n, t, "/")
			if v.Err != nil || v.Status == http.StatusNotFound || v.Status >= http.StatusInternalServerError || steady && v.Status != normal.Status {
				return v, false
			}
			normal, steady = v, true
		}
	}
	return normal, steady
}
