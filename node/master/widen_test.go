package master

import (
	"slices"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/node/child"
	"lintel/proxy"
	"lintel/proxy/shard"
)

func TestAccountsBecomeLoads(t *testing.T) {
	for name, c := range map[string]struct {
		tallies []proxy.Tally
		want    shard.Load
	}{
		"by requests": {
			[]proxy.Tally{{Tenant: "shop", Requests: 300}, {Tenant: "blog", Requests: 100}, {Tenant: "profiles/p", Requests: 400}},
			shard.Load{Requests: 150, Cores: 0.75},
		},
		"a bystander":        {[]proxy.Tally{{Tenant: "shop", Requests: 2}}, shard.Load{Requests: 1, Cores: 0.02}},
		"one client limited": {[]proxy.Tally{{Tenant: "shop", Requests: 100, Limited: 300}}, shard.Load{Requests: 50, Cores: 0.25}},
		"all limited":        {[]proxy.Tally{{Tenant: "shop", Limited: 400, Capped: true}}, shard.Load{Barred: true}},
	} {
		var w widening
		w.learn(child.Account{Tallies: c.tallies, CPU: 2 * time.Second})
		c.want.Key = store.KeyOf("shop")
		if loads := w.drain(2 * time.Second); !slices.Contains(loads, c.want) {
			t.Errorf("%s: %+v lacks %+v", name, loads, c.want)
		}
	}
}

func TestATrialGoesToTheShardThatItAsksFor(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	cache, err := store.Open(dir)
	check(err)
	defer cache.Close()
	m := &master{}
	m.defence.entries, err = store.OpenReader(dir)
	check(err)
	defer m.defence.entries.Close()
	m.shards = shard.New("node", 8).Sized(m.defence.entries)

	for i, c := range []struct {
		field string
		width int
	}{{"shard_size: 5", 5}, {"", 2}, {"shard_size: 1", 1}, {"shard_size: 99", 8}} {
		document, err := tenant.ParseAs("shop", []byte("hosts: [shop.test]\norigins: ['http://127.0.0.1:1']\n"+c.field))
		check(err)
		at, err := cache.Stage([][]byte{translate.Tenant(document, uint64(i+1))})
		check(err)
		before := m.comingShard(&step{Change: Change{Tenant: "shop"}, location: at[0], hold: true})
		check(cache.Commit([]store.Swap{{Name: "shop", Location: at[0]}}, nil))
		if after := m.shards.Of(store.KeyOf("shop")); len(after) != c.width || !slices.Equal(before, after) {
			t.Errorf("with %q, %v load it and %v serve it", c.field, before, after)
		}
	}
}
