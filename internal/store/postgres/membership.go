package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/singletond/singletond/internal/store"
)

// Register implements store.Protocol.
func (b *Backend) Register(ctx context.Context, replica store.Identity, definitions []store.Definition) ([]store.Registered, error) {
	encoded, err := json.Marshal(append([]store.Definition{}, definitions...)) // never null
	if err != nil {
		return nil, fmt.Errorf("encode job definitions: %w", err)
	}
	registered := make([]store.Registered, 0, len(definitions))
	err = call(ctx, b.protocol, store.SQL(`SELECT * FROM singletond.register($1, $2, $3)`,
		replica.Program, replica.Config, string(encoded)),
		func(row store.Row) error {
			var r store.Registered
			err := row.Scan(&r.Name, &r.Job, store.Time(&r.Cursor))
			registered = append(registered, r)
			return err
		})
	if err != nil {
		return nil, err
	}
	return registered, nil
}

// Poll implements store.Protocol.
func (b *Backend) Poll(ctx context.Context, holder store.Holder, draining bool) (store.News, error) {
	var news store.News
	var strays []store.JobID
	var names []string
	err := call(ctx, b.protocol, store.SQL(`SELECT * FROM singletond.poll($1, $2)`, holder, draining),
		func(row store.Row) error {
			return row.Scan(store.Time(&news.Now), &news.Wanted, &strays, &names, &news.Cancelled,
				&news.Rank, &news.Peers, &news.Outdated)
		})
	if err != nil {
		return store.News{}, err
	}
	news.Strays = make(map[store.JobID]string, len(strays))
	for i, job := range strays {
		news.Strays[job] = names[i]
	}
	return news, nil
}

// Retire implements store.Protocol.
func (b *Backend) Retire(ctx context.Context, program string, kept []store.JobID) error {
	return call(ctx, b.protocol, store.SQL(`
		UPDATE singletond.jobs SET retired = true WHERE id IN (
			SELECT id FROM singletond.jobs
			WHERE program = $1 AND NOT retired AND NOT EXISTS (SELECT FROM unnest($2::integer[]) kept WHERE kept = id)
			ORDER BY id FOR NO KEY UPDATE)`,
		program, column(kept, func(job *store.JobID) int32 { return int32(*job) })), nil)
}
