package purger

import (
	"context"
	"time"

	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/proxy/httpcache/purge"
)

// askBelow is how little of the lease must be left before a voucher is asked for. Reports bring one
// each second, but they wait for the master.
const askBelow = purge.Lease / 2

// Offer takes a voucher, unless the last has not been looked at yet.
func (p *Purger) Offer(v cluster.Voucher) {
	select {
	case p.offers <- v:
	default:
	}
}

// renew uses the vouchers whose purges are all written.
func (p *Purger) renew(next *progress) error {
	if next.alone {
		next.leaseEnd = time.Time{}
		return p.writer.RenewForever()
	}
	for ; len(p.waiting) > 0 && p.waiting[0].LastPurge <= next.written; p.waiting = p.waiting[1:] {
		asOf := p.waiting[0].AsOf
		if end := asOf.Add(purge.Lease); end.After(next.leaseEnd) && end.After(time.Now()) {
			if err := p.writer.Renew(asOf); err != nil {
				return err
			}
			next.leaseEnd = end
		}
	}
	return nil
}

func (p *Purger) keepAsking(ctx context.Context) {
	for ctx.Err() == nil {
		now, _ := p.current()
		pause := time.Until(now.leaseEnd.Add(-askBelow))
		if now.alone {
			pause = checkInterval
		} else if pause <= 0 {
			attempt, cancel := context.WithTimeout(ctx, askBelow)
			if voucher, err := p.cluster.Voucher(attempt); err == nil {
				p.Offer(voucher)
			}
			cancel()
		}
		nap.For(ctx, max(pause, retryInterval))
	}
}
