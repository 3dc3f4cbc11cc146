package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// Renew implements store.Protocol.
func (b *Backend) Renew(ctx context.Context, holder store.Holder, leases []store.Lease) (map[store.Lease]bool, error) {
	answers := make(map[store.Lease]bool, len(leases))
	err := call(ctx, b.renewals, store.SQL(`SELECT * FROM singletond.renew($1, $2, $3, $4)`, holder,
		column(leases, func(l *store.Lease) int32 { return int32(l.Job) }),
		column(leases, func(l *store.Lease) int64 { return l.Token }),
		column(leases, func(l *store.Lease) time.Duration { return l.TTL })),
		func(row store.Row) error {
			var place int
			var renewed bool
			if err := row.Scan(&place, &renewed); err != nil {
				return err
			}
			answers[leases[place-1]] = renewed
			return nil
		})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// Finish implements store.Protocol.
func (b *Backend) Finish(ctx context.Context, holder store.Holder, results []store.Result) ([]store.Recorded, error) {
	recorded := make([]store.Recorded, 0, len(results))
	err := call(ctx, b.protocol, store.SQL(
		`SELECT * FROM singletond.finish($1, false, $2, $3, $4, $5, $6, $7, $8, $9)`, int64(holder),
		column(results, func(r *store.Result) int32 { return int32(r.Job) }),
		column(results, func(r *store.Result) int64 { return r.RunID }),
		column(results, func(r *store.Result) int64 { return r.Token }),
		column(results, func(r *store.Result) string { return string(r.State) }),
		column(results, func(r *store.Result) time.Time { return r.Ended }),
		column(results, func(r *store.Result) int { return r.Attempts }),
		column(results, func(r *store.Result) *int { return r.ExitCode }),
		column(results, func(r *store.Result) string { return r.Error })),
		func(row store.Row) error {
			var r store.Recorded
			err := row.Scan(&r.RunID, (*string)(&r.State), &r.Absorbed, &r.Swept)
			recorded = append(recorded, r)
			return err
		})
	if err != nil {
		return nil, err
	}
	return recorded, nil
}

// AbandonJobs implements store.Protocol.
func (b *Backend) AbandonJobs(ctx context.Context, holder store.Holder) error {
	var all bool
	err := call(ctx, b.protocol, store.SQL(`SELECT singletond.abandon($1)`, holder),
		func(row store.Row) error { return row.Scan(&all) })
	if err == nil && !all {
		return errors.New("a job's row is locked")
	}
	return err
}
