// Package sqlite is the store for one machine, where several processes may share
// the file. SQLite has one write lock, which stands in for every row lock, so each
// write is a short transaction that takes it at once.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/singletond/singletond/internal/store"
)

const (
	// writeTimeout bounds a write whose caller set no nearer limit.
	writeTimeout = 10 * time.Second
	// SQLite has no notifications, but a look costs next to nothing.
	lookEvery = 100 * time.Millisecond
)

// Backend is a SQLite file.
type Backend struct {
	path    string
	readers *sql.DB
	// One connection, so that this process's writers queue here and not in
	// SQLite's sleeping busy handler.
	writer *sql.DB
}

// Open checks the path. Migrate creates the file.
func Open(path string) (*Backend, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("sqlite: needs the path of a file after it")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the SQLite file: %w", err)
	}
	address := url.URL{
		Scheme: "file", Path: path,
		RawQuery: "mode=rw&_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)",
	}
	readers, readErr := sql.Open("sqlite", address.String())
	writer, writeErr := sql.Open("sqlite", address.String())
	if err := errors.Join(readErr, writeErr); err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	readers.SetMaxOpenConns(4)
	writer.SetMaxOpenConns(1)
	return &Backend{path: path, readers: readers, writer: writer}, nil
}

// PostgresURL implements store.Backend.
func (b *Backend) PostgresURL() string { return "" }

// Close implements store.Backend.
func (b *Backend) Close() {
	_ = b.readers.Close() // everything written has been committed
	_ = b.writer.Close()
}

// Query implements store.Backend.
func (b *Backend) Query(ctx context.Context, statement store.Statement, each func(store.Row) error) error {
	return query(ctx, b.readers, statement, each)
}

// Write implements store.Backend.
func (b *Backend) Write(ctx context.Context, _ store.Topic, statements ...store.Statement) ([]int64, error) {
	returned := make([]int64, len(statements))
	err := b.transact(ctx, func(t *transaction) {
		for i, statement := range statements {
			t.each(statement, func(row store.Row) error { return row.Scan(&returned[i]) })
		}
	})
	if err != nil {
		return nil, err
	}
	return returned, nil
}

// Listen implements store.Backend. It wakes its caller whenever anything has been
// committed.
func (b *Backend) Listen(ctx context.Context, _ store.Topic, wake func()) {
	conn, err := b.readers.Conn(ctx)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		var version int64
		if conn.QueryRowContext(ctx, `PRAGMA data_version`).Scan(&version) == nil && version != seen {
			seen = version
			wake()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

type querier interface {
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
}

func query(ctx context.Context, from querier, statement store.Statement, each func(store.Row) error) error {
	statement = translate(statement)
	rows, err := from.QueryContext(ctx, statement.Text, statement.Args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// translate respells a statement for SQLite. The clock becomes a parameter, since
// SQLite's own counts only milliseconds.
func translate(statement store.Statement) store.Statement {
	text := strings.ReplaceAll(statement.Text, "singletond.", "")
	args := make([]any, len(statement.Args), len(statement.Args)+1)
	for i, arg := range statement.Args {
		switch value := arg.(type) {
		case time.Time:
			if !value.IsZero() {
				args[i] = value.UnixMicro()
			}
		case time.Duration:
			args[i] = value.Microseconds()
		default:
			args[i] = arg
		}
	}
	if strings.Contains(text, "clock_timestamp()") {
		args = append(args, now().UnixMicro())
		text = strings.ReplaceAll(text, "clock_timestamp()", fmt.Sprintf("$%d", len(args)))
	}
	return store.Statement{Text: text, Args: args}
}

// now is the database's clock: the machine's, as precise as it is stored.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
