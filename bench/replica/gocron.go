package main

import (
	"context"
	"errors"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jackc/pgx/v5/pgxpool"
)

func runGocron(ctx context.Context, l *load) error {
	pool, err := pgxpool.New(ctx, l.database+"&pool_max_conns=20")
	if err != nil {
		return err
	}
	defer pool.Close()
	s, err := gocron.NewScheduler(gocron.WithDistributedLocker(advisoryLocker{pool}))
	if err != nil {
		return err
	}
	first := gocron.WithStartAt(gocron.WithStartDateTime(l.Next(time.Now().Add(2 * time.Second))))
	for _, name := range l.names() {
		task := gocron.NewTask(func() {
			now := time.Now()
			l.note(name, l.Next(now).Add(-l.every), now) // gocron does not say which tick it is
		})
		if _, err := s.NewJob(gocron.DurationJob(l.every), task, gocron.WithName(name), first); err != nil {
			return err
		}
	}
	s.Start()
	ready()
	<-ctx.Done()
	return s.Shutdown()
}

// advisoryLocker holds a session's advisory lock for the length of a run.
type advisoryLocker struct{ pool *pgxpool.Pool }

type advisoryLock struct {
	conn *pgxpool.Conn
	key  string
}

var errLocked = errors.New("another replica has the lock")

func (a advisoryLocker) Lock(ctx context.Context, key string) (gocron.Lock, error) {
	conn, err := a.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	var won bool
	if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, key).Scan(&won); !won {
		conn.Release()
		return nil, errors.Join(errLocked, err)
	}
	return advisoryLock{conn, key}, nil
}

func (a advisoryLock) Unlock(ctx context.Context) error {
	defer a.conn.Release()
	_, err := a.conn.Exec(context.WithoutCancel(ctx), `SELECT pg_advisory_unlock(hashtextextended($1, 0))`, a.key)
	return err
}
