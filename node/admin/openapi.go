package admin

import (
	"io"
	"net/http"

	"lintel/node/schema"
)

// schemaRoutes are open, since an editor has no token, and they are the same on every node of a build.
func schemaRoutes() []route {
	return []route{
		{method: "GET", path: "/openapi.json", needs: open, handle: publish(schema.OpenAPI)},
		{method: "GET", path: "/schema/tenant.json", needs: open, handle: publish(schema.Tenant)},
		{method: "GET", path: "/schema/profile.json", needs: open, handle: publish(schema.Profile)},
	}
}

func publish(file string) handle {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, file) // the client has gone
		return nil
	}
}
