package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
	"lintel/cache/translate"
)

func TestLoadsThatKeepFailingOpenABreaker(t *testing.T) {
	url := namedOrigin(t, "ok")
	r := shop(t, url)
	s, client := r.workers[0], r.dial(0)
	document := fmt.Sprintf(`{"hosts": ["shop.test"], "origins": [%q], "tls": %s}`, url, tenanttest.NewPair(t, time.Now(), "shop.test").JSON())
	flat := bytes.ReplaceAll(translate.Tenant(must(tenant.ParseAs("shop", []byte(document))), 2), []byte("PRIVATE KEY"), []byte("SPOILED ONE"))
	l := must(r.store.Stage([][]byte{flat}))[0]
	r.commit("shop", l)
	eventually(t, "the breaker opens", func() bool {
		wantFailure(t, client.ask(get("shop")), 503, "proxy_configuration_error")
		return len(s.Breakers("shop")) == 1
	})
	eventually(t, "a load is refused without being tried", func() bool {
		_, err := s.revisions.hold(l)
		return errors.Is(err, errLoadsPaused)
	})
	wantFailure(t, client.ask(get("shop")), 503, "proxy_configuration_error")

	r.put("shop", url)
	equal(t, "a new revision", client.ask(get("shop")).body, "ok")
	equal(t, "open breakers", len(s.Breakers("shop")), 0)
}
