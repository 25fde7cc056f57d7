package tenant

import (
	"strings"
	"testing"
)

const firstSecret, secondSecret = "the-first-secret-of-32-characters", "the-second-secret-of-32-characters"

func TestBadSigningIsRefusedWithoutQuotingASecret(t *testing.T) {
	const key = "{id: k1, secret: " + firstSecret + "}"
	for signing, want := range map[string][2]string{
		`{}`:                                    {"keys", "is required"},
		`{keys: []}`:                            {"keys", "at least one"},
		`{keys: [{id: k1}]}`:                    {"keys[0].secret", "is required"},
		`{keys: [{id: k1, secret: the-first}]}`: {"keys[0].secret", "openssl rand"},
		`{keys: [{id: k1, secret: (masked)}]}`:  {"keys[0].secret", "no secret stored"},
		`{keys: [` + key + `, ` + key + `]}`:    {"keys[1].id", "earlier key"},
		`{keys: [{id: "a&b", secret: ` + firstSecret + `}]}`:      {"keys[0].id", "not a name"},
		`{keys: [` + key + `], unsigned_parameters: [signature]}`: {"unsigned_parameters[0]", "signature itself"},
		`{keys: [` + key + `], unsigned_parameters: ["a=b"]}`:     {"unsigned_parameters[0]", "not a parameter's name"},
	} {
		t.Run(signing, func(t *testing.T) {
			_, err := Parse([]byte(withRoutes("{signed_urls: " + signing + "}")))
			checkFaults(t, err, FieldError{"routes[0].signed_urls." + want[0], 4, want[1]})
			if strings.Contains(err.Error(), "the-first") {
				t.Errorf("the secret is in: %v", err)
			}
		})
	}
	_, err := Parse([]byte(withRoutes("{signed_urls: {keys: ["+key+"]}}", "{paths: [/b], signed_urls: {keys: [{id: k1, secret: "+secondSecret+"}]}}")))
	checkFaults(t, err, FieldError{"routes[1].signed_urls.keys[0].secret", 5, "another id"})
}

func TestAMaskedSigningKeyFollowsItsID(t *testing.T) {
	route := func(path, id, secret string) string {
		return "{paths: [" + path + "], signed_urls: {keys: [{id: " + id + ", secret: " + secret + "}]}}"
	}
	stored, err := Parse([]byte(withRoutes(route("/a", "a", firstSecret), route("/b", "b", secondSecret))))
	if err != nil {
		t.Fatal(err)
	}
	swapped, err := ParseWith(Options{Name: "shop", Previous: stored.Canonical()}, []byte(withRoutes(route("/b", "b", Mask), route("/a", "a", Mask))))
	if err != nil || swapped.Routes[0].SignedURLs.Keys[0].Secret != secondSecret || swapped.Routes[1].SignedURLs.Keys[0].Secret != firstSecret {
		t.Errorf("the secrets were not kept: %v", err)
	}
}

func TestBadClientAuthIsRefused(t *testing.T) {
	const start = "hosts: [a.test]\norigins: [http://o]\ntls: {client_auth: "
	_, err := Parse([]byte(start + "{}}"))
	checkFaults(t, err, FieldError{"tls.client_auth.ca", 3, "is required"})
	_, err = Parse([]byte(start + "{ca: ca.pem, mode: maybe}}"))
	checkFaults(t, err, FieldError{"tls.client_auth.mode", 3, "require, optional"}, FieldError{"tls.client_auth.ca", 3, "file name"})
}
