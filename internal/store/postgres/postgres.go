// Package postgres is the store for clusters. Its protocol is a set of functions,
// in migrations/, so that each step is one round trip that commits by itself: no
// row stays locked while a client thinks, freezes or is cut off.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/singletond/singletond/internal/store"
)

const (
	connectTimeout = 3 * time.Second
	// protocolTimeout bounds a protocol call whose caller set no nearer limit.
	protocolTimeout = 10 * time.Second
)

// Backend is a PostgreSQL database.
type Backend struct {
	url string
	// Three pools, so that reports and output cannot hold up a claim, and nothing
	// can hold up a renewal.
	general, protocol, renewals *pgxpool.Pool
}

// Open checks the URL. Connections are made when they are needed.
func Open(url string) (*Backend, error) {
	general, err := parse(url)
	if err != nil {
		return nil, err
	}
	general.MaxConnIdleTime = time.Minute
	general.PingTimeout = connectTimeout

	// Their callers keep few requests in flight. The limit is high because a
	// connection given up on a silent link keeps its place for 15 seconds more.
	urgent := general.Copy()
	urgent.MinConns, urgent.MaxConns = 0, 128
	urgent.MaxConnIdleTime, urgent.MaxConnLifetime = 24*time.Hour, 24*time.Hour
	urgent.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }

	b := &Backend{url: url}
	var errs [3]error
	b.general, errs[0] = pgxpool.NewWithConfig(context.Background(), general)
	b.protocol, errs[1] = pgxpool.NewWithConfig(context.Background(), urgent)
	b.renewals, errs[2] = pgxpool.NewWithConfig(context.Background(), urgent.Copy())
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return b, nil
}

// Config is how singletond connects to any PostgreSQL URL: with a time limit, to
// the writable one of several hosts, and in a way that PgBouncer can carry.
func Config(url string) (*pgx.ConnConfig, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	return config.ConnConfig, nil
}

func parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	// The parser's own message can quote part of a password, as can a host or a
	// database name that was cut from one.
	if err != nil || strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database, "@") {
		return nil, errors.New("the PostgreSQL URL cannot be read: check its options and the files they name, " +
			"and write @ / ? # % in a password as %40 %2F %3F %23 %25")
	}
	conn := config.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	// PgBouncer can hand any client another's notifications; pgx would hoard them.
	conn.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "singletond"
	}
	for _, other := range conn.Fallbacks {
		if conn.ValidateConnect == nil && (other.Host != conn.Host || other.Port != conn.Port) {
			conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
		}
	}
	return config, nil
}

// PostgresURL implements store.Backend.
func (b *Backend) PostgresURL() string { return b.url }

// Close implements store.Backend. It does not wait out connections to a server
// that has gone silent, which pgx gives up by itself.
func (b *Backend) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		b.general.Close()
		b.protocol.Close()
		b.renewals.Close()
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}

// Query implements store.Backend.
func (b *Backend) Query(ctx context.Context, statement store.Statement, each func(store.Row) error) error {
	return query(ctx, b.general, statement, each)
}

// Write implements store.Backend.
func (b *Backend) Write(ctx context.Context, topic store.Topic, statements ...store.Statement) ([]int64, error) {
	returned := make([]int64, len(statements))
	var batch pgx.Batch
	for i, statement := range statements {
		batch.Queue(statement.Text, statement.Args...).Query(func(rows pgx.Rows) error {
			if rows.Next() {
				return rows.Scan(&returned[i])
			}
			return nil
		})
	}
	if topic != "" {
		batch.Queue(`SELECT pg_notify($1, '')`, topic)
	}
	if err := b.general.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, failure(b.general, err)
	}
	return returned, nil
}

// call runs one of the protocol's statements.
func call(ctx context.Context, pool *pgxpool.Pool, statement store.Statement, each func(store.Row) error) error {
	ctx, cancel := context.WithTimeout(ctx, protocolTimeout)
	defer cancel()
	return query(ctx, pool, statement, each)
}

// query returns nil only once the statement has committed.
func query(ctx context.Context, pool *pgxpool.Pool, statement store.Statement, each func(store.Row) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return failure(pool, err)
	}
	defer conn.Release()
	if statement.Text == claimText {
		if statement.Text, err = prepareClaim(ctx, conn.Conn()); err != nil {
			return failure(pool, err)
		}
	}
	rows, err := conn.Query(ctx, statement.Text, statement.Args...)
	if err != nil {
		return failure(pool, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return failure(pool, rows.Err())
}
