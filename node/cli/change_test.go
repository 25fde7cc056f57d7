package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// turn is a call that a script expects, as its method, target and any body, and the answer.
type turn struct {
	call   string
	status int
	answer string
}

// scripted returns the address of an API that must get exactly these calls.
func scripted(t *testing.T, turns ...turn) string {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		got := strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, strings.TrimSuffix(r.URL.RequestURI(), "?"), body))
		if len(turns) == 0 || turns[0].call != got {
			t.Errorf("got the call %q; the script has %v", got, turns)
			w.WriteHeader(http.StatusTeapot)
			return
		}
		w.WriteHeader(turns[0].status)
		_, _ = io.WriteString(w, turns[0].answer)
		turns = turns[1:]
	}))
	t.Cleanup(func() {
		if server.Close(); len(turns) > 0 {
			t.Errorf("never got %v", turns)
		}
	})
	return server.URL
}

func unusedAPI(t *testing.T) string { return scripted(t) }

func rolloutJSON(state, canary, more string) string {
	return fmt.Sprintf(`{"id": "r1", "changed": true, "state": %q, "stage": "canary", "tenants": ["shop"], "tenant_count": 1, %s
		"stages": [{"ring": "canary", "state": %q, "nodes": ["n2"], "gates": [{"name": "errors", "verdict": "fail", "detail": "7 of 7"}]}]}`, state, more, canary)
}

func TestApplyFollowsToTheEnd(t *testing.T) {
	const shop, look = "name: shop\nhosts:\n  - a.test\n", "GET /v1/rollouts/r1"
	var (
		put      = turn{`PUT /v1/tenants/shop {"hosts": ["a.test"]}`, 202, rolloutJSON("running", "running", "")}
		begun    = "rollout r1 is running in canary: shop\ncanary: running on n2\n"
		soaking  = rolloutJSON("complete", "passed", `"soaking": true,`)
		back     = rolloutJSON("rolled_back", "failed", `"reason": "it\u001b failed",`)
		verdict  = `{"code": "rolled_back", "detail": "it\u001b failed", "rollout": ` + back + "}"
		failure  = "canary: failed on n2\n  errors  fail  7 of 7\nrollout r1 is rolled back in canary: shop\n  it\\x1b failed\n"
		complain = "lintel: rollout r1 was rolled back: it\\x1b failed\n"
		passed   = "canary: passed on n2\nrollout r1 is complete, and soaking: shop\n"
	)
	for name, c := range map[string]struct {
		flags string
		turns []turn
		want  ran
	}{
		"through an election": {"", []turn{put, {look, 503, `{"code": "no_quorum", "detail": "none"}`}, {look, 200, soaking}, {look + "?wait=true", 200, soaking}}, ran{0, begun + passed, ""}},
		"rolled back":         {"", []turn{put, {look, 200, back}, {look + "?wait=true", 409, verdict}}, ran{exitUndone, begun + failure, complain}},
		"rolled back in the soak": {"--soak", []turn{{put.call, 202, soaking}, {look, 200, back}, {look + "?wait=good", 409, verdict}},
			ran{exitUndone, passed + failure, complain}},
		"replaced in the soak": {"--soak", []turn{{put.call, 202, rolloutJSON("complete", "passed", "")}, {look + "?wait=good", 409, `{"code": "superseded", "detail": "replaced", "rollout": ` + rolloutJSON("complete", "passed", "") + "}"}},
			ran{exitUndone, "canary: passed on n2\nrollout r1 is complete: shop\n", "lintel: rollout r1 was superseded: replaced\n"}},
		"lost sight of": {"", []turn{put, {look, 401, `{"code": "unauthorized", "detail": "revoked"}`}}, ran{exitUnasked, begun,
			"lintel: revoked; see --admin-token-file. The rollout goes on: `lintel rollouts follow r1` follows it, and `lintel rollouts abort r1` takes it back\n"}},
		"not waited for": {"--no-wait --expect-errors", []turn{{strings.Replace(put.call, "shop", "shop?expect=errors", 1), 202, put.answer}}, ran{0, "rollout r1 is running in canary: shop\n", ""}},
		"unchanged":      {"", []turn{{put.call, 200, `{"state": "complete"}`}}, ran{0, "shop: unchanged\n", ""}},
		"refused": {"", []turn{{put.call, 422, `{"code": "invalid_document", "detail": "no", "errors": [{"line": 1, "path": "hosts[0]", "message": "is bad"}]}`}},
			ran{exitFailed, "", "<stdin>:3: hosts[0]: is bad\nlintel: shop: refused, and not stored\n"}},
		"unconfirmed": {"--prune --selector a=b", []turn{{`POST /v1/tenants?prune=true&selector=a%3Db {"name": "shop", "hosts": ["a.test"]}`, 409, `{"code": "confirmation_required", "detail": "send it again with ?confirm=12"}`}},
			ran{exitFailed, "", "lintel: tenants: send it again with --confirm 12\n"}},
		"no quorum": {"", []turn{{put.call, 503, `{"code": "no_quorum", "detail": "no leader"}`}}, ran{exitUnasked, "", "lintel: shop: no leader\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := runLine(shop, slices.Concat([]string{"apply", "-f", "-", "--admin", scripted(t, c.turns...)}, strings.Fields(c.flags))...); got != c.want {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
		})
	}
}

func TestUsersAreNotSentAfterTheirProfileHasFailed(t *testing.T) {
	back := rolloutJSON("rolled_back", "failed", "")
	admin := scripted(t, turn{"PUT /v1/profiles/saas {}", 202, back}, turn{"GET /v1/rollouts/r1?wait=true", 409, `{"code": "rolled_back", "detail": "no", "rollout": ` + back + "}"})
	got := runLine("name: shop\n---\nname: profiles/saas", "apply", "-", "--json", "--admin", admin)
	if got.code != exitUndone || !strings.HasPrefix(got.out, "{") || !strings.Contains(got.out, `"state": "rolled_back"`) || !strings.Contains(got.errOut, "canary: failed") {
		t.Errorf("got %+v", got)
	}
}

func TestEventsGoOnWhereAStreamBroke(t *testing.T) {
	event := func(id int) string {
		return fmt.Sprintf("id: %d\ndata: {\"id\": %[1]d, \"message\": \"m%[1]d\"}\n\n:\n\n", id)
	}
	admin := scripted(t, turn{"GET /v1/events?follow=false&since=0", 200, event(1)}, turn{"GET /v1/events?since=1", 200, event(2) + "id: 3\ndata: {\"id\": 3"},
		turn{"GET /v1/events?since=2", 401, `{"code": "unauthorized", "detail": "revoked"}`})
	got := runLine("", "events", "--since", "0", "--follow", "--json", "--admin", admin)
	if got.code != exitUnasked || strings.Count(got.out, "\n") != 2 || !strings.Contains(got.out, `"m2"`) || !strings.Contains(got.errOut, "trying again") {
		t.Errorf("got %+v", got)
	}
}

func TestPolicyValuesAreJSONOrText(t *testing.T) {
	admin := scripted(t, turn{`PATCH /v1/policy {"acme":null,"dns":{"name":"a.test","nameservers":["ns"]},"frozen":true,"soak":"1h"}`, 200, `{"soak": "1h"}`})
	if got := runLine("", "policy", "set", "soak=1h", "frozen=true", "acme=null", "dns.name=a.test", `dns.nameservers=["ns"]`, "--admin", admin); got != (ran{0, "soak: 1h\n", ""}) {
		t.Errorf("got %+v", got)
	}
}

func TestAClustersUpgradeFindsTheTokenInTheDataDirectory(t *testing.T) {
	dir, token := t.TempDir(), strings.Repeat("t", 32)
	if err := os.WriteFile(filepath.Join(dir, "admin-token"), []byte(token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id": "u1", "state": "rolled_back", "reason": %q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	if got := runLine("", "upgrade", "--cluster", "--follow", "--data-dir", dir, "--admin", server.URL); got.code != exitUndone || !strings.Contains(got.errOut, "Bearer "+token) {
		t.Errorf("got %+v", got)
	}
}

func TestCompletion(t *testing.T) {
	t.Setenv("LINTEL_ADMIN", unusedAPI(t))
	tenants := scripted(t, turn{"GET /v1/tenants?search=sh", 200, `{"tenants": [{"name": "shop"}, {"name": "sh$(x)"}]}`})
	for given, want := range map[string]string{
		"rol":                               "rollback rollouts",
		"wor":                               "",
		"nodes d":                           "drain",
		"apply --so":                        "--soak",
		"apply -f ":                         "",
		"completion ":                       "bash fish zsh",
		"status --admin " + tenants + " sh": "shop",
		"status shop ":                      "",
	} {
		if got := runLine("", append([]string{"complete"}, strings.Split(given, " ")...)...); strings.Join(strings.Fields(got.out), " ") != want {
			t.Errorf("%q gave %+v, not %q", given, got, want)
		}
	}
}
