package sqlite

import (
	"context"
	"encoding/json"
	"time"

	"github.com/singletond/singletond/internal/store"
)

const heartbeatEvery = 4500 * time.Millisecond

// Register implements store.Protocol.
func (b *Backend) Register(ctx context.Context, replica store.Identity, definitions []store.Definition) ([]store.Registered, error) {
	registered := make([]store.Registered, len(definitions))
	err := b.transact(ctx, func(t *transaction) {
		for i, d := range definitions {
			r := &registered[i]
			r.Name = d.Name
			// A changed schedule has missed nothing, nor has a job that was taken out for a time.
			t.get(store.SQL(`
				INSERT INTO jobs (name, description, kind, schedule, always, follow_up, paused_by_file, on_lost,
				                  program, config, schedule_since)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
				ON CONFLICT (name) DO UPDATE
				SET description = $2, kind = $3, schedule = $4, always = $5, follow_up = $6, paused_by_file = $7,
				    on_lost = $8, program = $9, config = $10, retired = FALSE,
				    schedule_since = iif(schedule = $4 AND `+listed+`, schedule_since, $11),
				    paused_until = iif(paused_by_file AND NOT $7, max(coalesce(paused_until, 0), $11), paused_until)
				RETURNING id, max(coalesce(decided_through, 0), schedule_since)`,
				d.Name, d.Description, d.Kind, d.Schedule, d.Always, d.FollowUp, d.Paused, d.OnLost,
				replica.Program, replica.Config, t.now), &r.Job, store.Time(&r.Cursor))
			t.exec(`DELETE FROM followers WHERE job_id = $1`, r.Job)
			for _, upstream := range d.After {
				t.exec(`INSERT OR IGNORE INTO followers (job_id, upstream) VALUES ($1, $2)`, r.Job, upstream)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return registered, nil
}

// Retire implements store.Protocol.
func (b *Backend) Retire(ctx context.Context, program string, kept []store.JobID) error {
	return b.transact(ctx, func(t *transaction) {
		ids, err := json.Marshal(append([]store.JobID{}, kept...))
		t.fail(err)
		t.exec(`UPDATE jobs SET retired = TRUE
			WHERE program = $1 AND NOT retired AND id NOT IN (SELECT value FROM json_each($2))`, program, string(ids))
	})
}

// Poll implements store.Protocol. It takes the write lock only for a heartbeat.
func (b *Backend) Poll(ctx context.Context, holder store.Holder, draining bool) (store.News, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	news := store.News{Strays: map[store.JobID]string{}, Outdated: true}
	var heartbeatDue bool
	err := b.Query(ctx, store.SQL(`
		SELECT draining <> $2 OR abs(clock_timestamp() - last_seen) > $3,
		       (SELECT count(*) FROM live_replicas WHERE config = me.config AND NOT draining AND holder < me.holder),
		       (SELECT count(*) FROM live_replicas WHERE config = me.config AND NOT draining),
		       (SELECT config FROM replicas WHERE program = me.program ORDER BY joined_at DESC LIMIT 1)
		           NOT IN (SELECT config FROM live_replicas UNION SELECT me.config)
		FROM replicas me WHERE holder = $1`, holder, draining, heartbeatEvery.Microseconds()),
		func(row store.Row) error { return row.Scan(&heartbeatDue, &news.Rank, &news.Peers, &news.Outdated) })
	if err == nil && heartbeatDue {
		err = b.transact(ctx, func(t *transaction) {
			t.exec(`UPDATE replicas SET last_seen = $2, draining = $3 WHERE holder = $1`, holder, t.now, draining)
		})
	}
	if err == nil {
		err = b.findNews(ctx, holder, &news)
	}
	if err != nil {
		return store.News{}, err
	}
	news.Now = now()
	return news, nil
}

func (b *Backend) findNews(ctx context.Context, holder store.Holder, news *store.News) error {
	return b.Query(ctx, store.SQL(`
		SELECT id, name, coalesce(run_id, 0), iif(lease_expires <= $2, 'stray', iif(holder IS NULL, 'wanted', 'cancelled'))
		FROM jobs INDEXED BY jobs_to_watch
		WHERE (holder IS NOT NULL OR always) AND (
			lease_expires <= $2 OR (cancel_requested AND holder = $1)
			OR (holder IS NULL AND NOT paused_by_file AND max(coalesce(paused_until, 0), coalesce(restart_at, 0)) <= $2))
		UNION ALL
		SELECT id, name, 0, iif(`+listed+`, 'wanted', 'stray') FROM jobs
		WHERE id IN (SELECT job_id FROM ledger INDEXED BY ledger_skipped WHERE outcome = 'pending' AND outcome <> 'ran')`,
		holder, now()),
		func(row store.Row) error {
			var id store.JobID
			var name, kind string
			var runID int64
			err := row.Scan(&id, &name, &runID, &kind)
			switch kind {
			case "wanted":
				news.Wanted = append(news.Wanted, id)
			case "cancelled":
				news.Cancelled = append(news.Cancelled, runID)
			default:
				news.Strays[id] = name
			}
			return err
		})
}
