package master

import (
	"context"

	"lintel/cache/vault"
	"lintel/node/taster"
)

// TasteFunc is Client.Taste.
type TasteFunc func(context.Context, []taster.Sample) ([]taster.Verdict, error)

// Absent returns the Client of a node that has no master. It answers as one with no processes and no
// tenants would, and has its tasting done elsewhere.
func Absent(elsewhere TasteFunc) *Client {
	c := &Client{elsewhere: elsewhere, vault: vault.NewKeeper(nil), deaths: newLedger(), trials: newTrialSet(), applying: map[*batch]bool{}}
	c.duty, c.retire = context.WithCancel(context.Background())
	return c
}

func (c *Client) absent() bool { return c.elsewhere != nil }
