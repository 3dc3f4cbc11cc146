package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/singletond/singletond/internal/store"
)

// SQLSTATE codes.
const (
	invalidAuthorization  = "28000"
	invalidPassword       = "28P01"
	unknownDatabase       = "3D000"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	readOnlyTransaction   = "25006"
)

// failure names the failures that waiting will not mend. After one that casts
// doubt on the server or the link, it also drops the pool's other connections, so
// that the next call looks for a writable server afresh.
func failure(pool *pgxpool.Pool, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	server, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
		// A connection still being made after a time-out is worth keeping.
		if !errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) {
			pool.Reset()
		}
	// PgBouncer has no code of its own for a wrong password.
	case server.Code == invalidPassword || strings.Contains(server.Message, "authentication failed"):
		return fmt.Errorf("%w: wrong password or user name: %s", store.ErrRefused, server.Message)
	case server.Code == invalidAuthorization, server.Code == unknownDatabase, server.Code == insufficientPrivilege:
		return fmt.Errorf("%w: %s", store.ErrRefused, server.Message)
	case server.Code == readOnlyTransaction, server.SeverityUnlocalized == "FATAL":
		pool.Reset()
	}
	return err
}
