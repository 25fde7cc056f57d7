package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"lintel/e2e/harness"
	"lintel/node/api"
)

const (
	consoleToken = "console-test-token-0123456789abcdef"
	// markup would make an element if it were ever taken for HTML.
	markup = `<u class=planted>x</u>`
)

// consoleTest is one browser on one cluster. Each step builds on those before it.
type consoleTest struct {
	*browser
	cluster *harness.Cluster
	node    *harness.Node
	origin  *harness.Origin
}

func TestConsole(t *testing.T) {
	t.Parallel()
	c := consoleTest{browser: newBrowser(t), origin: harness.NewOrigin(t, "blue", http.StatusOK)}
	c.cluster = harness.NewCluster(t, 3, harness.Workers(1), harness.Token(consoleToken))
	c.node = c.cluster.Leader()
	c.node.Do("PATCH", "/v1/policy", `{"soak": "0s"}`).Expect(t, http.StatusOK)

	c.signsIn()
	c.refusesMarkup()
	c.makesATenant()
	c.steersARollout()
	c.editsWithoutLoss()
	c.rollsBackAndPurges()
	c.expectsErrors()
	c.asksBeforeDeleting()
	c.tellsWhoWentBack()
	c.searches()
	c.restores()
	c.showsTheCluster()
	c.restsWhileHidden()
	c.keepsTokensToTheirRights()
	c.saysWhenItIsOutOfDate()
	c.needsNoSignInWithoutAToken()
}

func (c consoleTest) document(version string) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "labels": {"note": %q, "version": %q}}`, shop, c.origin.URL, markup, version)
}

func (c consoleTest) expectStored(text string) {
	c.t.Helper()
	expectText(c.t, c.node.Do("GET", "/v1/tenants/shop", "").Body, text)
}

// seeMarkupAsText also checks how the page looks.
func (c consoleTest) seeMarkupAsText() {
	c.t.Helper()
	c.see(markup)
	expect(c.t, "elements made from a user's text", c.eval(`document.querySelectorAll(".planted").length`), "0")
	c.expectLegible()
}

func (c consoleTest) awaitRollout(state string) {
	c.t.Helper()
	c.until(`new RegExp(%q).test(document.querySelector(".rollout h2 .badge")?.textContent)`, state)
}

func (c consoleTest) signsIn() {
	c.open(c.node)
	c.signIn("not-the-token")
	c.see("The token is not known here")
	c.expectLegible()
	c.signIn(consoleToken)
	c.see("Nothing has been rolled out yet")
	expect(c.t, "what outlives the tab", c.eval(`JSON.stringify(localStorage) + document.cookie`), "{}")

	c.open(c.node)
	c.see("Nothing has been rolled out yet", "3 of 3 nodes alive")
	c.keys(kb.Tab)
	expect(c.t, "the first stop", c.eval(`document.activeElement.textContent`), "Skip to the content")
	expect(c.t, "its outline", c.eval(`getComputedStyle(document.activeElement).outlineStyle`), "solid")
	c.keys(kb.Enter + kb.Tab)
	expect(c.t, "the stop after skipping", c.eval(`document.activeElement.textContent`), "Add a tenant")

	const ground = `getComputedStyle(document.body).backgroundColor`
	light := c.eval(ground)
	c.prefer("dark")
	c.until(ground+` !== %q`, light)
	c.press("Theme: auto")
	c.until(ground+` === %q`, light)
	c.press("Theme: light")
	c.prefer("light")
	c.until(ground+` !== %q`, light)
	c.press("Theme: dark")
}

// refusesMarkup also shows that a violation of the policy would be heard.
func (c consoleTest) refusesMarkup() {
	expect(c.t, "a string as markup", c.eval(`(() => { try { document.body.innerHTML = %q } catch (e) { return e.name } })()`, markup), "TypeError")
	c.forgive("TrustedHTML")
}

func (c consoleTest) makesATenant() {
	c.press("Add a tenant")
	c.fill("#name", "shop")
	c.fill("#document", "hosts: [shop.test]\n\""+markup+"\": 1\norigins: [http://127.0.0.1:9]")
	c.press("Plan")
	c.press("Line 2")
	c.until(`getSelection().toString() === %q`, `"`+markup+`": 1`)
	c.seeMarkupAsText()

	c.fill("#document", c.document("one"))
	c.press("Plan")
	c.see("1 to create")
	c.seeMarkupAsText()
	c.node.Do("GET", "/v1/tenants/shop", "").Expect(c.t, http.StatusNotFound)
	c.press("Apply")
	c.awaitRollout("complete")
	expectServed(c.t, c.cluster.Nodes, shop, c.origin.Answer())
}

func (c consoleTest) steersARollout() {
	c.node.Do("PATCH", "/v1/policy", `{"canary_bake": "1h"}`).Expect(c.t, http.StatusOK)
	c.press("Rollouts")
	c.node.Do("PUT", "/v1/tenants/shop", c.document("aborted"), "From: "+markup).Expect(c.t, http.StatusAccepted)
	c.see("Baking", "1 of 1", "wave-1")
	c.seeMarkupAsText()

	c.press("Pause")
	c.awaitRollout("paused")
	for range 7 {
		c.cluster.Canary().Visit(shop)
	}
	c.see("0 of 7")
	expect(c.t, "the focus after live updates", c.eval(`document.activeElement.textContent`), "Resume")
	c.press("Resume")
	c.awaitRollout("running")
	c.press("Abort…")
	c.press("Abort")
	c.see("Nothing is rolling out", "rolled back")
	c.expectStored(`"one"`)
	c.node.Do("PATCH", "/v1/policy", `{"canary_bake": "200ms"}`).Expect(c.t, http.StatusOK)
}

func (c consoleTest) editsWithoutLoss() {
	mine := c.document("mine")
	c.visit("#/tenants/shop/edit")
	c.until(`document.querySelector("#document")?.value.includes('"version": "one"')`)
	c.until(`document.querySelector("#document").value.includes(%q)`, markup)
	c.fill("#document", mine)
	c.press("Plan")
	c.see("labels.version", `+ "mine"`)

	theirs := strings.Replace(c.document("theirs"), `"shop.test"`, `"shop.test", "www.shop.test"`, 1)
	c.node.Do("PUT", "/v1/tenants/shop?wait=good", theirs).Expect(c.t, http.StatusOK)
	c.see("www.shop.test")
	c.press("Apply")
	c.see("Someone else changed this tenant", `+ "theirs"`)
	c.expectStored(`"theirs"`)
	c.expectLegible()

	c.press("Overview")
	c.press("Edit (unsaved)")
	c.until(`document.querySelector("#document")?.value === %q`, mine)
	c.press("Plan")
	c.press("Plan mine over theirs")
	c.see(`− "theirs"`)
	c.press("Apply")
	c.awaitRollout("complete")
	c.expectStored(`"mine"`)
}

func (c consoleTest) rollsBackAndPurges() {
	c.visit("#/tenants/shop", "Revision 4", "a second", c.origin.URL)
	c.expectLegible()
	c.eval(`document.querySelector(".chart svg").focus()`)
	c.keys(kb.ArrowLeft)
	c.until(`document.querySelectorAll(".chart .cursor").length === 3`)
	c.press("Roll back")
	c.awaitRollout("complete")
	c.expectStored(`"theirs"`)

	c.press("see the change")
	c.see(`− "mine"`, `+ "theirs"`)
	c.visit("#/tenants/shop/revisions?revision=1", "What it began with")
	c.seeMarkupAsText()
	c.press("Roll back to revision 1")
	c.awaitRollout("complete")
	c.expectStored(`"one"`)

	c.visit("#/tenants/shop/purge")
	c.fill("#paths", "/a.css\n/img/*")
	c.press("Purge these")
	c.see("Purged on n")
	c.expectLegible()
	c.visit("#/tenants/nobody", `There is no tenant "nobody"`)
}

func (c consoleTest) searches() {
	var lines strings.Builder
	for i := range 60 {
		fmt.Fprintf(&lines, `{"name": "t%02d", "hosts": ["site%[1]d.test"], "origins": [%q]}`+"\n", i, c.origin.URL)
	}
	c.node.Do("POST", "/v1/tenants?wait=good", lines.String()).Expect(c.t, http.StatusOK)
	const names = `[...document.querySelectorAll("tbody a")].map((a) => a.textContent).join(" ")`
	c.shortcut("/")
	c.see("61 tenants")
	c.seeMarkupAsText()
	c.keys("t5")
	c.until(names + ` === "t50 t51 t52 t53 t54 t55 t56 t57 t58 t59"`)
	c.fill("#search", "site7.test")
	c.until(names + ` === "t07"`)
	c.fill("#search", "https://site8.test/basket")
	c.until(names + ` === "t08"`)
	c.press("Tenants")
	c.press("Next page")
	c.until(names + `.startsWith("t49 t50")`)
}

func (c consoleTest) restores() {
	first := harness.Decode[api.CheckpointPage](c.t, c.node.Do("GET", "/v1/checkpoints", "")).Checkpoints[1].ID
	c.press("Checkpoints")
	c.see("Plan a restore")
	c.expectLegible()
	c.visit("#/checkpoints/"+first, "60 to delete")
	c.node.Do("PUT", "/v1/tenants/late?wait=good", fmt.Sprintf(`{"hosts": ["late.test"], "origins": [%q]}`, c.origin.URL)).Expect(c.t, http.StatusOK)
	c.press("Restore…")
	c.see("This deletes 61 tenants")
	c.fill("dialog input", "6")
	c.keys(kb.Enter)
	expect(c.t, "the question stands after a wrong count", c.eval(`document.querySelector("dialog").open`), "true")
	c.keys("1" + kb.Enter)
	c.awaitRollout("complete")
	expect(c.t, "tenants", c.node.Tenants("").Total, 1)
}

func (c consoleTest) showsTheCluster() {
	c.press("Events")
	c.see("aborted", "t00 and others")
	c.node.Do("POST", "/v1/tenants/shop/quarantine", fmt.Sprintf(`{"reason": %q}`, markup+" again")).Expect(c.t, http.StatusOK)
	c.see(markup + " again")
	c.seeMarkupAsText()

	c.visit("#/shards?tenant=nobody", `There is no tenant "nobody"`)
	c.visit("#/shards?tenant=shop", "n1", "n2", "n3", "worker 0", "Has it in quarantine")
	c.seeMarkupAsText()
	c.node.Do("DELETE", "/v1/tenants/shop/quarantine", "").Expect(c.t, http.StatusOK)

	c.press("Posture")
	c.see("voters")
	c.press("zone")
	c.see("for the loss of a zone", "To mend")
	c.expectLegible()
}

// A headless tab is never hidden, so the page is only told that it is.
func (c consoleTest) restsWhileHidden() {
	const hide = `Object.defineProperty(document, "hidden", {value: %t, configurable: true}).dispatchEvent(new Event("visibilitychange"))`
	c.eval(hide, true)
	c.eval(`(window.calls = 0, window.fetch = new Proxy(fetch, {apply: (real, _, args) => (calls++, real(...args))}))`)
	c.visit("#/rollouts")
	expect(c.t, "calls from a hidden tab", c.eval(`calls`), "0")
	c.eval(hide, false)
	c.see("Nothing is rolling out")
	c.until(`calls > 0`)
}

func (c consoleTest) keepsTokensToTheirRights() {
	issue := func(body string) string {
		return harness.Decode[api.Token](c.t, c.node.Do("POST", "/v1/tokens", body).Expect(c.t, http.StatusCreated)).Secret
	}
	c.press("Sign out (admin token)")
	c.see("Sign in")
	expect(c.t, "what is kept after signing out", c.eval(`sessionStorage.length`), "0")
	c.signIn(issue(`{"name": "guest", "role": "read", "tenants": ["shop"]}`))
	c.see("Sign out (guest)", "Nothing is rolling out")
	for _, page := range []string{"shards", "checkpoints", "posture"} {
		c.visit("#/"+page, "This is outside your token’s scope")
	}
	c.visit("#/shards", "None of your tenants is in quarantine")
	c.visit("#/tenants/shop/revisions?revision=2", `+ "aborted"`)
	c.press("Edit a copy")
	c.until(`document.querySelector("#document")?.value.includes("aborted")`)
	c.fill("#document", c.document("guest"))
	c.press("Plan")
	c.see("Your token may not do this", "needs the role write")

	c.node.Do("DELETE", "/v1/tokens/guest", "").Expect(c.t, http.StatusOK)
	c.see("has been revoked", "Your edit is kept")
	c.signIn(consoleToken)
	c.until(`document.querySelector("#document")?.value === %q`, c.document("guest"))
	c.press("Discard…")
	c.press("Discard")
	c.until(`document.querySelector("#document").value.includes('"version": "one"')`)
}

func (c consoleTest) saysWhenItIsOutOfDate() {
	c.press("Rollouts")
	for _, n := range c.cluster.Running(c.node) {
		n.Stop()
	}
	c.see("This may be out of date", "rolled back")
	c.node.Stop()
	c.see("Out of touch", "rolled back")
	c.expectLegible()
}

func (c consoleTest) needsNoSignInWithoutAToken() {
	c.open(oneNode(c.t, harness.Workers(1)))
	c.press("Tenants")
	c.press("Add the first one")
	c.fill("#name", "shop")
	c.press("Plan")
	c.see("1 to create")
	expect(c.t, "there is a way to sign out", c.eval(`document.body.innerText.includes("Sign out")`), "false")
}
