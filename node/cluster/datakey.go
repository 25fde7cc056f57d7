package cluster

import (
	"context"
	"errors"
	"time"

	"lintel/cache/vault"
)

const dataKeyCall call[nothing, []byte] = "/v1/data-key"

// dataKeyTimeout bounds the wait for one member.
const dataKeyTimeout = 2 * time.Second

// DataKey returns the key that seals the cluster's secrets, or vault.ErrNoKey.
func (c *Cluster) DataKey() (*vault.Key, error) { return c.config.Vault.Key() }

func (c *Cluster) giveDataKey(context.Context, nothing) ([]byte, error) {
	key, err := c.DataKey()
	return key.Bytes(), err
}

// obtainDataKey comes before enrolment, so that every member has the key, and any one can pass it on.
func (c *Cluster) obtainDataKey(ctx context.Context) {
	if _, err := c.DataKey(); err == nil {
		return
	}
	c.retry(ctx, "this node does not have the cluster's data key yet; will keep asking", func() error {
		err := errors.New("no other member answers")
		for id := range c.gossip.Living() {
			if err = c.askForDataKey(ctx, id); err == nil {
				break
			}
		}
		return err
	})
}

func (c *Cluster) askForDataKey(ctx context.Context, member string) error {
	asking, cancel := context.WithTimeout(ctx, dataKeyTimeout)
	defer cancel()
	raw, err := dataKeyCall.send(asking, c, member, nothing{})
	if err != nil {
		return err
	}
	key, err := vault.ParseKey(raw)
	if err != nil {
		return err
	}
	return c.config.KeepDataKey(ctx, key)
}
