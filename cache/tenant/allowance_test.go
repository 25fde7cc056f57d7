package tenant_test

import (
	"strings"
	"testing"

	"lintel/cache/tenant"
)

func TestBadLimitsNameTheirField(t *testing.T) {
	for field, want := range map[string]string{
		`shard_size: 0`:                             "shard_size",
		`shard_size: 1025`:                          "must be from 1 to 1024",
		`limits: {connections: 0}`:                  "limits.connections",
		`limits: {requests_per_second: 0.5}`:        "must be a whole number",
		`limits: {burst: 5}`:                        "is required with burst",
		`limits: {per_client: {burst: 5}}`:          "limits.per_client.requests_per_second",
		`limits: {per_client: {connections: -1}}`:   "limits.per_client.connections",
		`limits: {per_client: {per_client: {}}}`:    "unknown field",
		`limits: {request_per_second: 5, burst: 1}`: `did you mean "requests_per_second"`,
	} {
		_, err := tenant.ParseAs("shop", []byte("hosts: [shop.example]\norigins: ['http://a']\n"+field))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", field, err, want)
		}
	}
}
