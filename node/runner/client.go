package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"lintel/proxy/action/script"
	"lintel/proxy/shard"
)

const (
	// maxLosses is how many runners may end under one call. The first may have been another call's doing.
	maxLosses = 2
	// maxAttempts also allows for every link having outlived its runner.
	maxAttempts = MaxLanes + maxLosses
	// maxWarming bounds the tenants for which a runner is being made ready ahead of need.
	maxWarming = 4
)

// Client is a worker's script.Runners.
type Client struct {
	life         context.Context
	masterSocket string
	stranded     *shard.Stranded

	mu       sync.Mutex
	accounts map[string]*account
	warming  int
	probing  int // stranded accounts
}

// NewClient returns a Client that asks for runners until life ends. It notes in stranded the
// tenants for which none can start.
func NewClient(life context.Context, masterSocket string, stranded *shard.Stranded) *Client {
	return &Client{life: life, masterSocket: masterSocket, stranded: stranded, accounts: map[string]*account{}}
}

// Call implements script.Runners.
func (c *Client) Call(tenant string, s *script.Script, event []byte) (script.Result, error) {
	if len(event) > script.MaxEvent {
		return script.Result{}, script.ErrTooLarge
	}
	if len(s.Source) > script.MaxSource {
		return script.Result{}, &script.Exception{Message: fmt.Sprintf("the script is longer than %d bytes", script.MaxSource)}
	}
	for attempts, losses := 0, 0; attempts < maxAttempts && losses < maxLosses; attempts++ {
		a, l, err := c.take(tenant)
		if err != nil {
			return script.Result{}, err
		}
		p, err := l.call(s, event)
		if err == nil {
			c.give(a, l)
			return p.Result, p.failure
		}
		c.discard(l.pid)
		c.drop(a, l)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return script.Result{}, script.ErrTimeout
		case errors.Is(err, errMalformed):
			return script.Result{}, fmt.Errorf("%w: %w", script.ErrLost, err)
		case !errors.Is(err, errUnsent):
			losses++
		}
	}
	return script.Result{}, script.ErrLost
}

// Warm implements script.Runners.
func (c *Client) Warm(tenant string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accounts[tenant] != nil || c.warming >= maxWarming {
		return
	}
	c.warming++
	a := c.account(tenant)
	a.opening = true
	go func() {
		c.open(a, request{Tenant: tenant, Optional: true})
		c.mu.Lock()
		defer c.mu.Unlock()
		c.warming--
	}()
}
