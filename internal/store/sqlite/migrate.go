package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/singletond/singletond/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate implements store.Backend.
func (b *Backend) Migrate(ctx context.Context) error {
	scripts, err := store.Migrations(migrations)
	if err != nil {
		return err
	}
	if err := b.createFile(); err != nil {
		return fmt.Errorf("%w: %w", store.ErrRefused, err)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for {
		err := b.applyMissing(ctx, scripts)
		cause, fromSQLite := errors.AsType[*driver.Error](err)
		switch {
		case !fromSQLite || ctx.Err() != nil:
			return err
		case cause.Code()&0xff != codes.SQLITE_BUSY:
			return fmt.Errorf("%w: %s: %w", store.ErrRefused, b.path, err)
		}
		// Turning on WAL does not wait for a process that is doing the same.
		time.Sleep(10 * time.Millisecond)
	}
}

// createFile makes the file private: it holds the output of jobs. An existing file
// is never opened here, since closing it would drop this process's locks on it.
func (b *Backend) createFile() error {
	if err := os.MkdirAll(filepath.Dir(b.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(b.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (b *Backend) applyMissing(ctx context.Context, scripts []string) error {
	var applied int
	if err := b.writer.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&applied); err != nil || applied >= len(scripts) {
		return err
	}
	if _, err := b.writer.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return b.transact(ctx, func(t *transaction) {
		t.get(store.SQL(`PRAGMA user_version`), &applied)
		for ; applied < len(scripts) && t.err == nil; applied++ {
			_, t.err = t.tx.ExecContext(ctx, fmt.Sprintf("%s; PRAGMA user_version = %d", scripts[applied], applied+1))
		}
	})
}
