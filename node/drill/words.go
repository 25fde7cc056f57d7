package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/pipeline"
)

// maxNamed bounds the tenants that a sentence lists.
const maxNamed = 5

// list puts items into a sentence.
func list[T any](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return cmp.Or(strings.Join(words, ""), "none")
}

// some is list for names that may be many.
func some(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		names = append(slices.Clip(names[:maxNamed]), fmt.Sprint(more, " more"))
	}
	return list(names)
}

// ending finishes the sentence "The rollout is".
func ending(rollout api.Rollout) string {
	state := spell(rollout.State)
	if rollout.Reason != "" {
		state += ": " + rollout.Reason
	}
	return state + "."
}

// verdict puts what refusal returned into words.
func verdict(problem *client.Problem) string {
	if problem == nil {
		return "it was accepted"
	}
	text := fmt.Sprintf("%d %s: %s", problem.Status, problem.Code, problem.Detail)
	if len(problem.Errors) > 0 && !strings.Contains(text, problem.Errors[0].Message) {
		text += ": " + problem.Errors[0].Message
	}
	return text
}

// spell gives a rollout's state as words.
func spell(state pipeline.State) string { return strings.ReplaceAll(string(state), "_", " ") }
