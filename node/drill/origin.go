package drill

import (
	"fmt"
	"net"
	"net/http"
)

// originHeader is how a visitor can tell which origin answered.
const originHeader = "Drill-Origin"

// Origin is a web server on loopback that lasts as long as the drill.
type Origin struct {
	Name, URL string

	server *http.Server
}

// Origin starts one that answers every request with 200.
func (r *Run) Origin(name string) (*Origin, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	o := &Origin{Name: name, URL: "http://" + listener.Addr().String(), server: &http.Server{ReadHeaderTimeout: visitTimeout}}
	o.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(originHeader, name)
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintln(w, "This is", name)
	})
	go func() { _ = o.server.Serve(listener) }() // until closeOrigins
	r.mu.Lock()
	defer r.mu.Unlock()
	r.origins = append(r.origins, o)
	return o, nil
}

func (r *Run) closeOrigins() {
	for _, o := range r.origins {
		_ = o.server.Close()
	}
}
