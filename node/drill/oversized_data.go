package drill

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/dataset"
	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

const (
	feedName = "drill-feed"
	feedPath = "/v1/datasets/" + feedName
	// feedRules refuse a request whose X-Address is on the list, so a visitor can find out what is on it.
	feedRules = `{"feed": [{"when": [{"field": "header", "name": "X-Address", "op": "in_list", "values": ["` + feedName + `"]}], "then": [{"respond": {"status": 403}}]}]}`
)

// edition is one file of the feed. Each lists one address that no other does.
type edition int

func (e edition) address() string { return fmt.Sprint("192.0.2.", int(e)) }

// excess is a way for an edition to be past a limit, and otherwise sound.
type excess struct {
	what    string
	padding string
	times   int
}

func excesses() []excess {
	comment := "#" + strings.Repeat(" ", 1022) + "\n"
	return []excess{
		{fmt.Sprintf("has over %d million entries, as a query has begun to repeat its rows", dataset.MaxEntries/1_000_000), "198.51.100.1\n", dataset.MaxEntries},
		{fmt.Sprintf("unpacks to over %d MiB", dataset.MaxSize>>20), comment, dataset.MaxSize / len(comment)},
	}
}

// file returns the edition packed with gzip. With the zero excess, it is a normal one.
func (e edition) file(x excess) *bytes.Buffer {
	var file bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&file, gzip.BestSpeed) // the level is valid, and a buffer takes every write
	fmt.Fprintln(packer, e.address())
	for padding := []byte(x.padding); x.times > 0; x.times-- {
		_, _ = packer.Write(padding)
	}
	_ = packer.Close()
	return &file
}

func oversizedData() Drill {
	return Drill{
		Name:   "oversized-data",
		After:  "Cloudflare, November 2025",
		Story:  "A dataset alternates between normal and past its limit.",
		Passes: "The large ones are refused with a reason, and the last good one serves on.",
		nodes:  []fleet.Spec{{Workers: 1}, {Workers: 1}},
		policy: `{"dataset_bake": "500ms"}`,
		script: playOversizedData,
	}
}

func playOversizedData(ctx context.Context, r *Run) error {
	if err := r.SetPolicy(ctx, briefBakes); err != nil {
		return err
	}
	good := edition(1)
	if err := publish(ctx, r, good.file(excess{})); err != nil {
		return err
	}
	if _, err := r.Deploy(ctx, r.Victim, r.Victim.Origin, Field{"rule_sets", feedRules}, Field{"routes", `[{"rule_sets": ["feed"]}]`}); err != nil {
		return err
	}
	r.Say("%v checks its visitors against a list of addresses. A feed sends each new edition of it.", r.Victim)
	for _, x := range excesses() {
		large := good + 1
		if err := publishLarge(ctx, r, large, x); err != nil {
			return err
		}
		serving, found := askEdition(ctx, r, good, large)
		r.Check(fmt.Sprintf("Edition %d serves on", good), serving, "%s", found)

		good = large + 1
		if err := publish(ctx, r, good.file(excess{})); err != nil {
			return err
		}
		r.Say("Edition %d is normal, and rolls out.", good)
		serving, found = askEdition(ctx, r, good, good)
		r.Check(fmt.Sprintf("Edition %d takes its place", good), serving, "%s", found)
	}
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}
	r.CheckUnharmed("The tenant that uses the list was served throughout", r.Visits().Of(r.Victim))
	return nil
}

func publish(ctx context.Context, r *Run, file *bytes.Buffer) error {
	_, err := client.Send[api.Rollout](ctx, r.API, http.MethodPut, feedPath+"?wait=true", file)
	return err
}

func publishLarge(ctx context.Context, r *Run, e edition, x excess) error {
	file := e.file(x)
	r.Broke("Edition %d %s.", e, x.what)
	problem, err := refusal(publish(ctx, r, file))
	if err != nil {
		return err
	}
	if problem != nil {
		r.Detected("It is refused: %s.", problem.Detail)
	}
	// Only a file that is past a limit gets this reason, so it is also the evidence of the fault.
	r.CheckFault(fmt.Sprintf("Edition %d is refused, for the limit that it is past", e), problem != nil && strings.Contains(problem.Detail, "limit"), "%s", verdict(problem))
	return nil
}

// askEdition asks every node about the address of each edition up to the newest. Only the wanted one's may be listed.
func askEdition(ctx context.Context, r *Run, wanted, newest edition) (serving bool, found string) {
	serving = true
	var findings []string
	for _, n := range r.Fleet.Nodes {
		var listed []edition
		for e := edition(1); e <= newest; e++ {
			switch status, _, _ := fetch(ctx, "http://"+n.HTTP, r.Victim.Host, http.Header{"X-Address": {e.address()}}); status {
			case http.StatusForbidden:
				listed = append(listed, e)
			case http.StatusOK:
			default:
				return false, fmt.Sprintf("%v gave the status %d for %s", n, status, e.address())
			}
		}
		serving = serving && slices.Equal(listed, []edition{wanted})
		findings = append(findings, fmt.Sprintf("%v goes by edition %s", n, list(listed)))
	}
	return serving, list(findings)
}
