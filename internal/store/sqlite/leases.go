package sqlite

import (
	"context"
	"math"

	"github.com/singletond/singletond/internal/store"
)

// Renew implements store.Protocol.
func (b *Backend) Renew(ctx context.Context, holder store.Holder, leases []store.Lease) (map[store.Lease]bool, error) {
	answers := make(map[store.Lease]bool, len(leases))
	err := b.transact(ctx, func(t *transaction) {
		for _, l := range leases {
			var id store.JobID
			answers[l] = t.get(store.SQL(`UPDATE jobs SET lease_expires = max(lease_expires, $5)
				WHERE id = $1 AND holder = $2 AND token = $3 AND lease_expires > $4 RETURNING id`,
				l.Job, holder, l.Token, t.now, t.now.Add(l.TTL)), &id)
		}
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// AbandonJobs implements store.Protocol.
func (b *Backend) AbandonJobs(ctx context.Context, holder store.Holder) error {
	return b.transact(ctx, func(t *transaction) {
		t.exec(`UPDATE receipts SET claim = $2 WHERE holder = $1`, holder, int64(math.MaxInt64))
		t.exec(`UPDATE replicas SET stopped = TRUE WHERE holder = $1`, holder)
		t.exec(`UPDATE jobs SET lease_expires = min(lease_expires, $2) WHERE holder = $1 AND NOT remote`, holder, t.now)
	})
}
