// Package client is the admin API as commands use it: where it is, how to be let in, and its
// problems as errors. A Client is safe for concurrent use. It never follows a redirect or uses a
// proxy, so the token goes to the given address alone.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/credential"
)

const (
	connectTimeout = 10 * time.Second
	maxProblemSize = 1 << 20

	tokenVariable     = "LINTEL_ADMIN_TOKEN"
	tokenFileVariable = "LINTEL_ADMIN_TOKEN_FILE"
)

// Flags are those that From reads.
func Flags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "admin", EnvVars: []string{"LINTEL_ADMIN"}, Usage: "`ADDRESS` of any node's admin API: host:port, or a URL", Value: "127.0.0.1:7400"},
		&cli.StringFlag{Name: "admin-ca", EnvVars: []string{"LINTEL_ADMIN_CA"}, Usage: "`FILE` of the certificates to trust for the admin API; it implies https"},
	}, TokenFlags()...)
}

// TokenFlags are those that Token reads.
func TokenFlags() []cli.Flag {
	return []cli.Flag{
		// The library would show a variable's value in the help, as the default.
		&cli.StringFlag{Name: "admin-token", EnvVars: []string{tokenVariable}, Usage: "`TOKEN` for the admin API", DefaultText: "none"},
		&cli.StringFlag{Name: "admin-token-file", EnvVars: []string{tokenFileVariable}, Usage: "`FILE` that holds it, which keeps it out of process listings"},
	}
}

// Token returns the one that a command was given, or "".
func Token(c *cli.Context) (string, error) {
	// An unset shell variable must not leave a node open.
	text, file := c.String("admin-token"), c.String("admin-token-file")
	if text == "" && file == "" && (c.IsSet("admin-token") || c.IsSet("admin-token-file")) {
		return "", errors.New("--admin-token or --admin-token-file is given, but empty")
	}
	// A flag beats the other's variable, as it does its own.
	switch textInherited, fileInherited := text == os.Getenv(tokenVariable), file == os.Getenv(tokenFileVariable); {
	case textInherited && !fileInherited && file != "":
		text = ""
	case fileInherited && !textInherited && text != "":
		file = ""
	}
	return credential.Read("--admin-token", text, file)
}

// Client calls one node.
type Client struct {
	// OnStale, if set before the first call, is told of each answer from a node that has no leader.
	OnStale func()

	base  url.URL
	token string
	http  *http.Client
}

// From returns the client that a command's Flags describe.
func From(c *cli.Context) (*Client, error) {
	token, err := Token(c)
	if err != nil {
		return nil, err
	}
	return New(c.String("admin"), token, c.String("admin-ca"))
}

// New returns a client of the API at host:port or a URL. token and caFile may be empty.
func New(address, token, caFile string) (*Client, error) {
	scheme, config := "http://", &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		roots, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--admin-ca: %w", err)
		}
		if scheme, config.RootCAs = "https://", x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("--admin-ca: %s holds no PEM certificate", caFile)
		}
	}
	if strings.Contains(address, "://") {
		scheme = ""
	}
	base, err := url.Parse(scheme + strings.TrimSuffix(address, "/"))
	switch {
	case err != nil || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("--admin %q: give such as 127.0.0.1:7400 or https://edge.example.com:7400", address)
	case caFile != "" && base.Scheme != "https":
		return nil, fmt.Errorf("--admin-ca needs https, and --admin is %s", address)
	}
	return &Client{base: *base, token: token, http: &http.Client{
		Transport: &http.Transport{
			DialContext:     (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// At returns a client of another node, at host:port, with the same scheme, token and trust.
func (c *Client) At(address string) *Client {
	other := *c
	other.base.Host, other.base.Path = address, ""
	return &other
}

// ErrNoAnswer is wrapped by the errors of calls to which the API said nothing that could be understood.
var ErrNoAnswer = errors.New("no answer from the admin API")

// Problem is the API's answer, when that is not 2xx.
type Problem struct{ api.Problem }

func (p *Problem) Error() string {
	if p.Status == http.StatusUnauthorized {
		return p.Detail + "; see --admin-token-file"
	}
	return p.Detail
}

// Do makes a call, for as long as ctx allows. path may have a query. An answer other than 2xx is
// returned as a *Problem; of any other, the caller closes the body.
func (c *Client) Do(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	return c.do(ctx, method, path, body, "")
}

// Export begins an export of the tenants, one JSON document a line. The caller closes the body.
func (c *Client) Export(ctx context.Context, query url.Values) (*http.Response, error) {
	return c.do(ctx, http.MethodGet, "/v1/tenants?"+query.Encode(), nil, "application/x-ndjson")
}

func (c *Client) do(ctx context.Context, method, path string, body io.Reader, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, body)
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if accept != "" {
		request.Header.Set("Accept", accept)
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, unanswered{fmt.Errorf("cannot reach the admin API at %s: %w", c.base.Host, failure.Err)}
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		if c.OnStale != nil && response.Header.Get("Lintel-Stale") != "" {
			c.OnStale()
		}
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxProblemSize)) // the status says enough without it
	problem := &Problem{}
	if json.Unmarshal(text, problem) != nil || problem.Detail == "" {
		problem.Detail = fmt.Sprintf("%s answered %d: %.200q", c.base.Host, response.StatusCode, bytes.TrimSpace(text))
	}
	problem.Status = response.StatusCode
	return nil, problem
}

// unanswered is an ErrNoAnswer in its own words.
type unanswered struct{ error }

func (u unanswered) Unwrap() []error { return []error{ErrNoAnswer, u.error} }

// Passing reports whether an error is such as an election or a restart gives, and may be gone at the next try.
func Passing(err error) bool {
	problem, answered := errors.AsType[*Problem](err)
	return errors.Is(err, ErrNoAnswer) || answered && problem.Status == http.StatusServiceUnavailable
}
