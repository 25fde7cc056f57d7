package acme

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"lintel/node/nap"
	"lintel/raftfsm"
)

// maxCommonName is X.509's limit.
const maxCommonName = 64

// errLapsed says that an order can no longer be gone on with.
var errLapsed = errors.New("the order has lapsed")

// refuted is a challenge that the host did not pass.
type refuted struct {
	challenge, why string
	// hopeless is set if another challenge would fare no better.
	hopeless bool
}

func (r *refuted) Error() string { return r.challenge + ": " + r.why }

// obtain returns the host's new chain. It goes on with the order on record, if there is one, and
// falls back from one challenge to the next.
func (a *attempt) obtain(ctx context.Context) (chain []byte, err error) {
	if a.Order == nil {
		if err := a.checkDNS(ctx); err != nil {
			return nil, err
		}
	}
	account, err := a.authority.account(ctx)
	if err != nil {
		return nil, err
	}
	types := a.policy.ChallengeTypes()
	if a.Order != nil && a.Order.Account != account.Location {
		a.Order = nil
	} else if a.Order != nil {
		types = types[max(slices.Index(types, a.Order.Challenge.Type), 0):]
	}

	var (
		order    acme.Order
		failures []string
	)
	for _, challenge := range types {
		if order.Status != acme.StatusPending { // or else it was not offered the last challenge
			if order, err = a.resumeOrPlace(ctx, account); err != nil {
				return nil, err
			}
		}
		chain, err = a.complete(ctx, account, &order, challenge)
		r, ok := errors.AsType[*refuted](err)
		if !ok {
			if errors.Is(err, errLapsed) || isRefusal(err) {
				a.Order = nil
			}
			return chain, err
		}
		if failures = append(failures, r.Error()); order.Status != acme.StatusPending {
			a.Order = nil
		}
		if r.hopeless {
			break
		}
	}
	a.Order = nil
	return nil, errors.New(strings.Join(failures, "; "))
}

// isRefusal reports whether the authority would answer the same again.
func isRefusal(err error) bool {
	problem, ok := errors.AsType[acme.Problem](err)
	return ok && problem.Status < http.StatusInternalServerError && problem.Type != acme.ProblemTypeRateLimited && problem.Type != acme.ProblemTypeBadNonce
}

func (a *attempt) resumeOrPlace(ctx context.Context, account acme.Account) (acme.Order, error) {
	client := a.authority.client
	if a.Order != nil {
		order, err := client.GetOrder(ctx, account, acme.Order{Location: a.Order.URL})
		if !isRefusal(err) && order.Status != acme.StatusInvalid {
			return order, err
		}
		a.Order = nil
	}
	key, err := a.newKey()
	if err != nil {
		return acme.Order{}, err
	}
	order, err := client.NewOrder(ctx, account, acme.Order{Identifiers: []acme.Identifier{{Type: "dns", Value: a.Host}}})
	if err != nil {
		return order, err
	}
	a.State, a.Order = raftfsm.Ordering, &raftfsm.CertificateOrder{URL: order.Location, Account: account.Location, Key: key}
	_, err = a.save(ctx)
	return order, err
}

// complete takes an order from wherever it stands to its chain.
func (a *attempt) complete(ctx context.Context, account acme.Account, order *acme.Order, challenge string) ([]byte, error) {
	client := a.authority.client
	for authorized := false; ; {
		var err error
		switch {
		case order.Status == acme.StatusValid:
			return a.download(ctx, account, order.Certificate)
		case order.Status == acme.StatusReady:
			if *order, err = a.finalize(ctx, account, *order); err == nil {
				continue
			}
		case order.Status == acme.StatusPending && !authorized:
			err, authorized = a.authorize(ctx, account, order, challenge), true
		case order.Status == acme.StatusPending || order.Status == acme.StatusProcessing:
			nap.For(ctx, max(a.Timing.Poll, time.Until(adviceIn(ctx).retryAt)))
		default:
			err = errLapsed
		}
		if err == nil {
			*order, err = client.GetOrder(ctx, account, *order)
		}
		if order.Status == acme.StatusInvalid && order.Error != nil {
			return nil, fmt.Errorf("%w: %s", errLapsed, order.Error.Detail)
		}
		if err != nil {
			return nil, err
		}
	}
}

// authorize makes the order's status invalid if the host fails the challenge.
func (a *attempt) authorize(ctx context.Context, account acme.Account, order *acme.Order, kind string) error {
	client := a.authority.client
	for _, url := range order.Authorizations {
		authorization, err := client.GetAuthorization(ctx, account, url)
		if err != nil {
			return err
		}
		if authorization.Status == acme.StatusValid {
			continue
		}
		i := slices.IndexFunc(authorization.Challenges, func(c acme.Challenge) bool { return c.Type == kind })
		if i < 0 {
			return &refuted{challenge: kind, why: "the authority does not offer it"}
		}
		challenge := authorization.Challenges[i]
		a.State, a.Order.Challenge = raftfsm.Ordering, raftfsm.Challenge{Type: kind, Answer: challenge.KeyAuthorization}
		index, err := a.save(ctx)
		if err != nil {
			return err
		}
		if a.Post(ctx, index); challenge.Status == acme.StatusPending { // an earlier leader may have begun it
			if _, err := client.InitiateChallenge(ctx, account, challenge); err != nil {
				return err
			}
		}
		authorization.Location = url
		if authorization, err = client.PollAuthorization(ctx, account, authorization); authorization.Status == acme.StatusInvalid {
			order.Status = acme.StatusInvalid
			return refutation(kind, authorization)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func refutation(kind string, authorization acme.Authorization) *refuted {
	for _, c := range authorization.Challenges {
		if c.Error != nil {
			return &refuted{kind, c.Error.Detail, c.Error.Type == acme.ProblemTypeDNS || c.Error.Type == acme.ProblemTypeCAA}
		}
	}
	return &refuted{challenge: kind, why: "the authority gives no reason"}
}

func (a *attempt) finalize(ctx context.Context, account acme.Account, order acme.Order) (acme.Order, error) {
	key, err := a.signer(a.Order.Key)
	if err != nil {
		return order, err
	}
	request := &x509.CertificateRequest{DNSNames: []string{a.Host}}
	if len(a.Host) <= maxCommonName {
		request.Subject.CommonName = a.Host
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, request, key)
	if err != nil {
		return order, err
	}
	return a.authority.client.FinalizeOrder(ctx, account, order, der)
}

func (a *attempt) download(ctx context.Context, account acme.Account, url string) ([]byte, error) {
	chains, err := a.authority.client.GetCertificateChain(ctx, account, url)
	if err != nil {
		return nil, err
	}
	if len(chains) == 0 {
		return nil, fmt.Errorf("%w: it has no certificate", errLapsed)
	}
	return chains[0].ChainPEM, nil
}

// newKey returns a private key, sealed.
func (s *session) newKey() ([]byte, error) {
	seal, err := s.Key()
	if err != nil {
		return nil, clusterError{err}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return seal.Seal(der), err
}

func (s *session) signer(sealed []byte) (crypto.Signer, error) {
	der, err := s.open(sealed)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	signer, _ := key.(crypto.Signer)
	return signer, err
}
