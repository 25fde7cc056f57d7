package drill

import (
	"context"
	"strings"
	"time"
)

const refusalLimit = 5 * time.Second

func poisonConfig() Drill {
	return Drill{
		Name:      "poison-config",
		After:     "Azure Front Door's game days",
		Story:     "A change crashes the taster.",
		Passes:    "It is refused within 5 s, and no request fails.",
		anyVictim: true,
		script:    playPoisonConfig,
	}
}

func playPoisonConfig(ctx context.Context, r *Run) error {
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	before, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}

	sent := r.Broke("A change to %v is sent. It crashes the first process that loads it.", r.Victim)
	_, err = r.Put(ctx, r.Victim, green, Fault("crash", "taste", 0))
	refused, err := refusal(err)
	if err != nil {
		return err
	}
	if refused != nil {
		r.CheckWithin("The change is refused", r.Detected("The API refuses it.").Sub(sent), refusalLimit)
	}
	reason := verdict(refused)
	r.CheckFault("It crashed the taster, and the refusal says so", strings.Contains(reason, "taster") && strings.Contains(reason, "crashed"), "%s", reason)
	if err := r.Watch(ctx, time.Second); err != nil {
		return err
	}
	after, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	served := len(r.Visits().From(green))
	r.Check("It is neither stored nor served", after.Revision == before.Revision && served == 0,
		"the wanted revision was %d and is %d, and the change answered %d requests", before.Revision, after.Revision, served)

	r.Say("The change is sent again, without its poison.")
	rollout, err := r.Try(ctx, r.Victim, green)
	if err != nil {
		return err
	}
	r.Check("The next change goes through", rollout.State == "complete", "its rollout is %s", rollout.State)
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}
	r.CheckUnharmed("No request fails", r.Visits())
	return nil
}
