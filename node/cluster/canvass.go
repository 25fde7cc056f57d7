package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// CanvassPatience is how long Canvass waits for a node.
const CanvassPatience = 2 * time.Second

// Reply is what a member answered, or why it did not.
type Reply[T any] struct {
	Member Member
	Answer T
	Err    error
}

// Canvass asks the living among some members side by side, and gives the others an error. Witnesses, who
// serve nothing, are left out. The replies are in the order of the members' names.
func Canvass[T any](ctx context.Context, members []Member, ask func(context.Context, Member) (T, error)) []Reply[T] {
	ctx, cancel := context.WithTimeout(ctx, CanvassPatience)
	defer cancel()
	var (
		replies []Reply[T]
		calls   sync.WaitGroup
	)
	for _, m := range members {
		if !m.Witness {
			replies = append(replies, Reply[T]{Member: m})
		}
	}
	slices.SortFunc(replies, func(a, b Reply[T]) int { return strings.Compare(a.Member.Name, b.Member.Name) })
	for i := range replies {
		if r := &replies[i]; r.Member.Status.Gone() {
			r.Err = fmt.Errorf("its status is %s", r.Member.Status)
		} else {
			calls.Go(func() { r.Answer, r.Err = ask(ctx, r.Member) })
		}
	}
	calls.Wait()
	return replies
}
