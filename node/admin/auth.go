package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/node/console"
	"lintel/raftfsm"
)

const (
	secretPrefix = "lintel_"
	// revocationPatience is how long a known token waits to hear from the leader that it still stands.
	// It must leave a write the time to find that there is no quorum.
	revocationPatience = 500 * time.Millisecond
)

// newSecret has the token's name in it, which says where to find its hash.
func newSecret(name string) string { return secretPrefix + name + "_" + rand.Text() }

func nameInSecret(secret string) (string, bool) {
	rest, ours := strings.CutPrefix(secret, secretPrefix)
	end := strings.LastIndexByte(rest, '_')
	return rest[:max(end, 0)], ours && end > 0
}

func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func sameHash(a, b []byte) bool { return subtle.ConstantTimeCompare(a, b) == 1 }

type callerKey struct{}

// callerOf returns the token that a request came with. It has no name if it is the node's own admin
// token, or if the node needs none.
func callerOf(ctx context.Context) raftfsm.Token {
	caller, _ := ctx.Value(callerKey{}).(raftfsm.Token)
	return caller
}

func scopeOf(r *http.Request) *raftfsm.Scope { return callerOf(r.Context()).Scope }

func unauthorized(format string, args ...any) *api.Problem {
	return fail(http.StatusUnauthorized, "unauthorized", format, args...)
}

func unknownToken() *api.Problem {
	return unauthorized("the token is not known here, or has been revoked")
}

func expiredToken(t raftfsm.Token) *api.Problem {
	return unauthorized("the token %s expired at %s", t.Name, t.Expires.Format(time.RFC3339))
}

// guard stands before the routes, so that a stranger learns nothing, not even which there are.
func (a *API) guard(mux *http.ServeMux, isOpen map[string]bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := refuseProxied(r); err != nil {
			a.turnAway(w, r, err)
			return
		}
		if console.Serve(w, r) { // its files hold no data
			return
		}
		if _, pattern := mux.Handler(r); isOpen[pattern] {
			mux.ServeHTTP(w, r)
			return
		}
		caller, err := a.authenticate(r)
		if err != nil {
			a.turnAway(w, r, err)
			return
		}
		ctx, release := a.whileItStands(r.Context(), caller)
		defer release()
		mux.ServeHTTP(w, r.WithContext(context.WithValue(ctx, callerKey{}, caller)))
	})
}

// turnAway answers without waiting for the body, and gives a stranger only a moment to finish sending it.
func (a *API) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(discardTimeout))
	w.Header().Set("Connection", "close")
	a.writeProblem(w, r, err)
	_ = control.Flush() // the client has gone
	discardBody(w, r)
}

func (a *API) authenticate(r *http.Request) (raftfsm.Token, error) {
	operator, presented := raftfsm.Token{Role: raftfsm.Administrator}, r.Header.Values("Authorization")
	if a.Token == "" {
		if err := refuseWebPages(r); err != nil {
			return raftfsm.Token{}, err
		}
		if len(presented) == 0 {
			return operator, nil
		}
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch secret = strings.TrimSpace(secret); {
	case len(presented) != 1 || !strings.EqualFold(scheme, "Bearer") || secret == "":
		return raftfsm.Token{}, unauthorized(`send a token, in one header: "Authorization: Bearer TOKEN"`)
	case sameHash(hashSecret(secret), hashSecret(a.Token)):
		return operator, nil
	}
	return a.lookUp(r.Context(), secret)
}

// lookUp catches up first, so that a token is good, or revoked, everywhere as soon as that is
// acknowledged. Without a quorum it goes by this node's state.
func (a *API) lookUp(ctx context.Context, secret string) (raftfsm.Token, error) {
	name, ok := nameInSecret(secret)
	if !ok {
		return raftfsm.Token{}, unknownToken()
	}
	claim := raftfsm.Token{Name: name, Hash: hashSecret(secret)}
	if _, err := a.verify(claim); err == nil {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, revocationPatience)
		defer cancel()
	}
	a.Cluster.TrySync(ctx)
	return a.verify(claim)
}

// verify returns the stored token that has a claim's name and hash, if it is good now.
func (a *API) verify(claim raftfsm.Token) (raftfsm.Token, error) {
	var stored raftfsm.Token
	switch err := a.Cluster.State.Read(func(v raftfsm.View) { stored, _ = v.Token(claim.Name) }); {
	case err != nil:
		return raftfsm.Token{}, err
	case !sameHash(stored.Hash, claim.Hash):
		return raftfsm.Token{}, unknownToken()
	case stored.ExpiredAt(time.Now()):
		return raftfsm.Token{}, expiredToken(stored)
	}
	return stored, nil
}

// whileItStands returns a context that ends, with a problem as its cause, when the token does.
func (a *API) whileItStands(ctx context.Context, token raftfsm.Token) (context.Context, func()) {
	if token.Name == "" {
		return ctx, func() {}
	}
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		if !token.Expires.IsZero() {
			defer time.AfterFunc(time.Until(token.Expires), func() { end(expiredToken(token)) }).Stop()
		}
		err := a.Cluster.State.Await(ctx, func(v raftfsm.View) bool {
			stored, _ := v.Token(token.Name)
			return !sameHash(stored.Hash, token.Hash)
		})
		if err == nil {
			err = unknownToken()
		}
		end(err)
	}()
	return ctx, func() { end(nil) }
}

// admits says why a caller may not use the route, if it may not.
func (route route) admits(caller raftfsm.Token) error {
	var enough bool
	needed := raftfsm.Administrator
	switch route.needs {
	case open:
		return nil
	case reading:
		needed, enough = raftfsm.Reader, caller.Role == raftfsm.Writer
	case writing:
		needed = raftfsm.Writer
	case administering:
	}
	switch {
	case !enough && caller.Role != needed && caller.Role != raftfsm.Administrator:
		return fail(http.StatusForbidden, "forbidden", "this needs the role %s, and the token %s has %s", needed, caller.Name, caller.Role)
	case caller.Scope != nil && !route.scoped:
		return outOfScope("this concerns the whole cluster, and the token %s is held to some tenants", caller.Name)
	}
	return nil
}
