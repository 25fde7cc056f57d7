package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/cache/tenant"
	"lintel/proxy/route"
	"lintel/proxy/signed"
)

func signCommand() *cli.Command {
	// Not --secret, whose variable holds the cluster's.
	secret, secretFile := secretFlags("key-secret", "that the route has for that key")
	return &cli.Command{
		Name:      "sign",
		Usage:     "print a signed URL, for a route that has signed_urls",
		UsageText: "lintel sign --key-id k1 --key-secret-file k1.secret --expires 15m https://shop.example.com/report.pdf",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key-id", EnvVars: variable("key-id"), Usage: "`ID` of one of the route's keys"},
			secret, secretFile,
			&cli.StringFlag{Name: "expires", Value: "1h", Usage: "`WHEN` it stops working: a duration, a time such as 2030-01-31T12:00:00Z, or Unix seconds"},
		},
		ArgsUsage: "URL",
		Action:    sign,
	}
}

func sign(c *cli.Context) error {
	if c.NArg() != 1 {
		return usageError(c, errors.New("give one URL or path"), true)
	}
	secret, err := readSecret(c, "key-secret")
	if err != nil {
		return err
	}
	id := c.String("key-id")
	if secret == "" || id == "" {
		return usageError(c, errors.New("give --key-id, and --key-secret-file or --key-secret"), true)
	}
	if err := tenant.CheckKeyID(id); err != nil {
		return fmt.Errorf("--key-id: %w", err)
	}
	expires, err := parseExpiry(c.String("expires"), time.Now())
	if err != nil {
		return fmt.Errorf("--expires: %w", err)
	}
	site, target, fragment, err := splitURL(c.Args().First())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.App.Writer, site+signed.Key{ID: id, Secret: []byte(secret)}.Sign(target, expires)+fragment)
	return err
}

func parseExpiry(text string, now time.Time) (at time.Time, err error) {
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		at = time.Unix(seconds, 0)
	} else if life, err := time.ParseDuration(text); err == nil {
		at = now.Add(life)
	} else if at, err = time.Parse(time.RFC3339, text); err != nil {
		return at, fmt.Errorf("%q is not a duration such as 15m or 72h, a time such as 2030-01-31T12:00:00Z, or Unix seconds", text)
	}
	if at.Unix() <= now.Unix() {
		return at, fmt.Errorf("%q is %s, which is not in the future", text, at.UTC().Format(time.RFC3339))
	}
	return at, nil
}

// splitURL spells the target as a browser will send it, since the signature is of those bytes.
func splitURL(text string) (site, target, fragment string, err error) {
	u, err := url.Parse(text)
	if err != nil {
		return "", "", "", err
	}
	switch {
	case (u.Scheme == "http" || u.Scheme == "https") && u.Host != "":
		site = u.Scheme + "://" + u.Host
	case u.Scheme != "" || u.Host != "" || !strings.HasPrefix(text, "/"):
		return "", "", "", fmt.Errorf("%q must begin with https://, http:// or one /", text)
	}
	path, _, _ := strings.Cut(text, "#")
	path, _, _ = strings.Cut(path, "?")
	if site != "" {
		_, path, _ = strings.Cut(path[len(u.Scheme+"://"):], "/")
		path = "/" + path
	}
	target = escape(path, "\"<>\\^`{|}")
	if u.RawQuery != "" {
		target += "?" + escape(u.RawQuery, `"'<>`)
	}
	if u.Fragment != "" {
		fragment = "#" + u.EscapedFragment()
	}
	resolved, _ := route.Resolve(nil, []byte(target)) // it refuses only what has just been escaped or cut off
	return site, string(resolved), fragment, nil
}

// escape leaves the escapes that text has as they are.
func escape(text, unsafe string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte(unsafe, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
