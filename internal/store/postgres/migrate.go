package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/singletond/singletond/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

const migrationTimeout = 5 * time.Minute

// The lock is the transaction's, since PgBouncer shares a session's. The schema is
// created only if missing, so that a role may be given one and nothing more.
const migrationPreamble = `
	SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	SELECT pg_advisory_xact_lock(hashtext('singletond'), 0);
	DO $$ BEGIN
		IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'singletond') THEN CREATE SCHEMA singletond; END IF;
	END $$;
	CREATE TABLE IF NOT EXISTS singletond.migrations (
		version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());`

const migrationStep = `
	DO $step$ BEGIN
		INSERT INTO singletond.migrations (version) VALUES (%d) ON CONFLICT DO NOTHING;
		IF FOUND THEN EXECUTE $script$%s$script$; END IF;
	END $step$;`

// Migrate implements store.Backend. All that is missing goes in one message, and
// so one transaction: a replica that freezes halfway cannot hold up the others.
func (b *Backend) Migrate(ctx context.Context) error {
	scripts, err := store.Migrations(migrations)
	if err != nil {
		return err
	}
	var applied int
	err = call(ctx, b.protocol, store.SQL(`SELECT coalesce(max(version), 0) FROM singletond.migrations`),
		func(row store.Row) error { return row.Scan(&applied) })
	if server, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || server.Code != undefinedTable) {
		return err
	}
	if applied >= len(scripts) {
		return nil
	}

	var message strings.Builder
	message.WriteString(migrationPreamble)
	for i := applied; i < len(scripts); i++ {
		fmt.Fprintf(&message, migrationStep, i+1, scripts[i])
	}
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	if _, err := b.protocol.Exec(ctx, message.String(), pgx.QueryExecModeSimpleProtocol); err != nil {
		return fmt.Errorf("create the singletond schema: %w", failure(b.protocol, err))
	}
	return nil
}
