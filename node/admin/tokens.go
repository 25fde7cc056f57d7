package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/node/api"
	"lintel/raftfsm"
)

const maxTokenSize = 16 << 10

func (a *API) tokenRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/tokens", parameters: paging(), handle: a.listTokens},
		{method: "POST", path: "/v1/tokens", handle: a.createToken},
		{method: "GET", path: "/v1/tokens/{name}", handle: a.getToken},
		{method: "DELETE", path: "/v1/tokens/{name}", handle: a.revokeToken},
	}
}

func describeToken(t raftfsm.Token) api.Token {
	return api.Token{Name: t.Name, Role: t.Role, Scope: t.Scope, Created: t.Created, Author: t.Author, Expires: t.Expires, Expired: t.ExpiredAt(time.Now())}
}

func (a *API) listTokens(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	page := api.TokenPage{Tokens: []api.Token{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		for _, token := range v.Tokens(r.URL.Query().Get("after"), limit+1) {
			page.Tokens = append(page.Tokens, describeToken(token))
		}
		return nil
	}); err != nil {
		return err
	}
	if len(page.Tokens) > limit {
		page.Tokens, page.Next = page.Tokens[:limit], page.Tokens[limit-1].Name
	}
	return answer(w, http.StatusOK, page)
}

func (a *API) getToken(w http.ResponseWriter, r *http.Request) error {
	a.catchUp(w, r)
	token, err := a.storedToken(r.PathValue("name"))
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, describeToken(token))
}

func (a *API) storedToken(name string) (token raftfsm.Token, err error) {
	var found bool
	if err = a.Cluster.State.Read(func(v raftfsm.View) { token, found = v.Token(name) }); err == nil && !found {
		// It may be a secret, sent by mistake, and so is not repeated.
		err = fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no token of that name")
	}
	return token, err
}

func (a *API) createToken(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxTokenSize)
	if err != nil {
		return err
	}
	token, faults := parseToken(text, time.Now())
	if len(faults) > 0 {
		return invalid("the token", faults)
	}
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	secret := newSecret(token.Name)
	token.Hash = hashSecret(secret)
	result, err := a.propose(r, raftfsm.Command{Grant: &token})
	if err != nil {
		return err
	}
	if result.Refused {
		return refused(result.Rejections)
	}
	if token, err = a.storedToken(token.Name); err != nil {
		return err
	}
	body := describeToken(token)
	body.Secret = secret
	w.Header().Set("Location", "/v1/tokens/"+token.Name)
	w.Header().Set("Cache-Control", "no-store")
	return answer(w, http.StatusCreated, body)
}

func (a *API) revokeToken(w http.ResponseWriter, r *http.Request) error {
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	token, err := a.storedToken(r.PathValue("name"))
	if err != nil {
		return err
	}
	// A token that revokes itself ends this request's context, and should still hear that it worked.
	r = r.WithContext(context.WithoutCancel(r.Context()))
	if _, err := a.propose(r, raftfsm.Command{Revoke: &raftfsm.Revocation{Name: token.Name, Hash: token.Hash}}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, describeToken(token))
}
