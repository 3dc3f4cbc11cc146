package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/singletond/singletond/internal/store"
)

// column picks one field of each item, to be sent as an array.
func column[T, V any](items []T, field func(*T) V) pgtype.FlatArray[V] {
	values := make([]V, len(items))
	for i := range items {
		values[i] = field(&items[i])
	}
	return values
}

const (
	claimName = "singletond.claim"
	claimText = `SELECT * FROM singletond.claim($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`
)

// prepareClaim returns what to send for a claim. A prepared statement shortens the
// delay from a tick to its start, but a pooler may not carry one. A pooler gives
// itself away by making up the server's process id.
func prepareClaim(ctx context.Context, conn *pgx.Conn) (nameOrText string, err error) {
	noted := conn.PgConn().CustomData()
	if nameOrText, known := noted[claimName].(string); known {
		return nameOrText, nil
	}
	var server uint32
	if err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&server); err != nil {
		return "", err
	}
	if nameOrText = claimText; server == conn.PgConn().PID() {
		if _, err = conn.Prepare(ctx, claimName, claimText); err != nil {
			return "", err
		}
		nameOrText = claimName
	}
	noted[claimName] = nameOrText
	return nameOrText, nil
}

// Claim implements store.Protocol.
func (b *Backend) Claim(ctx context.Context, c store.Claim) (store.Verdicts, error) {
	return b.verdicts(ctx, store.SQL(claimText,
		int64(c.Holder), c.Replica, c.Number, c.Capacity, store.KickoffsPerClaim,
		column(c.Asks, func(a *store.Ask) int32 { return int32(a.Job) }),
		column(c.Asks, func(a *store.Ask) time.Time { return a.First }),
		column(c.Asks, func(a *store.Ask) time.Time { return a.Last }),
		column(c.Asks, func(a *store.Ask) int64 { return a.Count }),
		column(c.Asks, func(a *store.Ask) time.Time { return a.Expires }),
		column(c.Asks, func(a *store.Ask) bool { return a.Kickoffs }),
		column(c.Asks, func(a *store.Ask) time.Duration { return a.TTL }),
		column(c.Asks, func(a *store.Ask) bool { return a.Remote }),
		column(c.Asks, func(a *store.Ask) bool { return a.Waits })))
}

// Recover implements store.Protocol.
func (b *Backend) Recover(ctx context.Context, holder store.Holder, number int64) (store.Verdicts, error) {
	return b.verdicts(ctx, store.SQL(`SELECT * FROM singletond.recover($1, $2)`, holder, number))
}

func (b *Backend) verdicts(ctx context.Context, statement store.Statement) (store.Verdicts, error) {
	var (
		v                           store.Verdicts
		kind                        string
		job                         int32
		source, outcome, previous   pgtype.Text
		at, forTick, lastSuccess    pgtype.Timestamptz
		count, run, absorbed, token pgtype.Int8
	)
	fields := []any{&kind, &job, &at, &source, &outcome, &count, &run, &absorbed, &token, &forTick, &lastSuccess, &previous}
	err := call(ctx, b.protocol, statement, func(row store.Row) error {
		if err := row.Scan(fields...); err != nil {
			return err
		}
		d := store.Decision{
			Job: store.JobID(job), At: at.Time.UTC(), Tick: at.Time.UTC(),
			Source: store.Source(source.String), Outcome: store.Outcome(outcome.String),
			Count: count.Int64, RunID: run.Int64, Absorbed: absorbed.Int64, Token: token.Int64,
			LastSuccess: lastSuccess.Time.UTC(), Previous: store.State(previous.String),
		}
		if forTick.Valid {
			d.Tick = forTick.Time.UTC()
		}
		switch kind {
		case "tick":
			v.Decided = append(v.Decided, d)
		case "lost":
			v.Lost = append(v.Lost, d)
		case "clock":
			v.Now = d.At
		default:
			v.Unsettled = append(v.Unsettled, store.Unsettled{Job: d.Job, Reason: store.Reason(kind), At: d.At})
		}
		return nil
	})
	if err != nil {
		return store.Verdicts{}, err
	}
	return v, nil
}
