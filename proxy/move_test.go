package proxy

import (
	"strings"
	"testing"
	"time"

	"lintel/cache/store"
)

// widenable is a rig of eight workers, with a way to set the width of its tenant shop.test.
func widenable(t *testing.T, origin string) (r *rig, ranking []int, setWidth func(int)) {
	r = newRig(t, 8)
	r.put("shop", origin)
	key := store.KeyOf("shop")
	return r, r.shards.AppendRanking(nil, key, 8), func(width int) { r.widths.Set(map[uint64]int{key: width}) }
}

func asksToMove(client *peer) bool {
	client.send(get("shop"))
	head := client.head()
	client.expect("origin")
	return strings.Contains(head, "Connection: close")
}

func TestWideningMovesSomeConnectionsAndOnlyOnce(t *testing.T) {
	r, ranking, setWidth := widenable(t, namedOrigin(t, "origin"))
	var clients, stayed []*peer
	for i := range moveBurst {
		clients = append(clients, r.dial(ranking[0]))
		equal(t, "asked at first", asksToMove(clients[i]), false)
	}
	setWidth(4)
	for _, client := range clients {
		if !asksToMove(client) {
			stayed = append(stayed, client)
		}
	}
	if len(stayed) == 0 || len(stayed) == len(clients) {
		t.Errorf("%d of %d stayed, want about half", len(stayed), len(clients))
	}
	setWidth(3)
	for _, client := range stayed {
		equal(t, "asked when the shard narrows around it", asksToMove(client), false)
	}
}

func TestNarrowingRelaysALastRequest(t *testing.T) {
	r, ranking, setWidth := widenable(t, namedOrigin(t, "origin"))
	setWidth(3)
	client := r.dial(ranking[2])
	equal(t, "asked at first", asksToMove(client), false)
	setWidth(2)
	equal(t, "asked", asksToMove(client), true)
	client.expectEnd()
	equal(t, "the shard served it", r.workers[ranking[0]].HasLoaded("shop") || r.workers[ranking[1]].HasLoaded("shop"), true)
}

func TestMovesArePaced(t *testing.T) {
	var p pacer
	now := time.Now()
	allowed := func() (n int) {
		for p.allow(now) {
			n++
		}
		return n
	}
	equal(t, "at once", allowed(), moveBurst)
	now = now.Add(5 * movePause)
	equal(t, "a little later", allowed(), 5)
}
