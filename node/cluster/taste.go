package cluster

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"lintel/gossip"
	"lintel/node/taster"
	"lintel/pipeline/ring"
)

// tasteCall takes a taster.Parcel, and answers with its verdicts. Both are in gob, as they are between
// processes: JSON would change text that is not UTF-8.
const tasteCall call[[]byte, []byte] = "/v1/taste"

const (
	// maxTasteBytes keeps a call, and the forms of its documents that come back, within maxMessage.
	maxTasteBytes = 8 << 20
	// maxTasteTries bounds the nodes that are asked for the same documents.
	maxTasteTries = 3
)

// TasteElsewhere has a serving node taste documents, for a witness. It needs no quorum.
func (c *Cluster) TasteElsewhere(ctx context.Context, samples []taster.Sample) (verdicts []taster.Verdict, err error) {
	for len(samples) > 0 {
		n, size := 0, 0
		for ; n < len(samples) && size < maxTasteBytes; n++ {
			size += samples[n].Size()
		}
		some, err := c.tasteAtAny(ctx, taster.Pack(samples[:n]))
		if err != nil {
			return nil, err
		}
		verdicts, samples = append(verdicts, some...), samples[n:]
	}
	return verdicts, nil
}

// tasters chooses the serving nodes that a witness asks, in turn.
func (c *Cluster) tasters() ([]Member, error) {
	members, err := c.Members()
	members = slices.DeleteFunc(members, func(m Member) bool { return m.Ring == ring.None || m.Fallback() || m.Status != gossip.Alive })
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members[:min(len(members), maxTasteTries)], err
}

func (c *Cluster) tasteAtAny(ctx context.Context, parcel taster.Parcel) (verdicts []taster.Verdict, err error) {
	var question bytes.Buffer
	members, err := c.tasters()
	if err := errors.Join(err, gob.NewEncoder(&question).Encode(parcel)); err != nil {
		return nil, err
	}
	err = errors.New("none is alive")
	for _, m := range members {
		var answer []byte
		if answer, err = tasteCall.send(ctx, c, m.ID, question.Bytes()); err == nil {
			err = gob.NewDecoder(bytes.NewReader(answer)).Decode(&verdicts)
			return verdicts, err
		}
	}
	return nil, fmt.Errorf("%w: a witness needs a serving node to taste for it: %w", taster.ErrBusy, err)
}

func (c *Cluster) tasteHere(ctx context.Context, question []byte) ([]byte, error) {
	if c.config.Self.Witness {
		return nil, errors.New("that node has become a witness")
	}
	var parcel taster.Parcel
	if err := gob.NewDecoder(bytes.NewReader(question)).Decode(&parcel); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(parcel.Samples, taster.Sample.HasFile) {
		return nil, errors.New("another node may not name this one's files")
	}
	verdicts, err := c.config.Taste(ctx, parcel.Unpack())
	if err != nil {
		return nil, err
	}
	var answer bytes.Buffer
	err = gob.NewEncoder(&answer).Encode(verdicts)
	return answer.Bytes(), err
}
