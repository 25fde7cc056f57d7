package e2e

import (
	"fmt"
	"net/http"
	"strings"
)

// expectsErrors sends a change that the gates would roll back, since nothing listens at its origin.
func (c consoleTest) expectsErrors() {
	c.visit("#/tenants/shop/edit")
	c.fill("#document", strings.Replace(c.document("one"), c.origin.URL, "http://127.0.0.1:9", 1))
	c.eval(`document.querySelector("#expect").focus()`)
	c.keys(" ")
	c.press("Plan")
	c.press("Apply")
	c.awaitRollout("complete")
	c.see("waived")
	c.node.Do("PUT", "/v1/tenants/shop?wait=good", c.document("one")).Expect(c.t, http.StatusOK)
}

func (c consoleTest) asksBeforeDeleting() {
	document := fmt.Sprintf(`{"hosts": ["again.test"], "origins": [%q]}`, c.origin.URL)
	c.node.Do("PUT", "/v1/tenants/again?wait=good", document).Expect(c.t, http.StatusOK)
	c.node.Do("DELETE", "/v1/tenants/again?wait=good", "").Expect(c.t, http.StatusOK)
	c.visit("#/tenants/again/revisions?revision=99", "That revision is not on record")
	c.visit("#/tenants/again/revisions?revision=1")
	c.press("Roll back to revision 1")
	c.awaitRollout("complete")

	c.visit("#/tenants/again/revisions?revision=2", "again.test")
	c.press("Roll back to revision 2")
	c.see("Delete again?")
	c.node.Do("GET", "/v1/tenants/again", "").Expect(c.t, http.StatusOK)
	c.press("Delete")
	c.awaitRollout("complete")
	c.node.Do("GET", "/v1/tenants/again", "").Expect(c.t, http.StatusNotFound)
}

func (c consoleTest) tellsWhoWentBack() {
	lines := fmt.Sprintf(`{"name": "shop", "hosts": [%q], "origins": ["http://127.0.0.1:9"]}
{"name": "sound", "hosts": ["sound.test"], "origins": [%q]}`, shop, c.origin.URL)
	c.node.Do("POST", "/v1/tenants", lines).Expect(c.t, http.StatusAccepted)
	c.visit("#/tenants/sound", "were rolled back, but it was not")
	c.visit("#/tenants/shop", "Its last change was rolled back")
	c.node.Do("DELETE", "/v1/tenants/sound?wait=good", "").Expect(c.t, http.StatusOK)
}
