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

// failure is refusal for a pool. After an error that casts doubt on the server or
// the link, it drops the pool's other connections, so that the next call looks for
// a writable server afresh.
func failure(pool *pgxpool.Pool, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if server, answered := errors.AsType[*pgconn.PgError](err); answered {
		if server.Code == readOnlyTransaction || server.SeverityUnlocalized == "FATAL" {
			pool.Reset()
		}
	} else if !errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) {
		pool.Reset() // but a connection still being made after a time-out is worth keeping
	}
	return refusal(err)
}

// refusal names the failures that waiting will not mend.
func refusal(err error) error {
	server, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
		return err
	// PgBouncer has no code of its own for a wrong password.
	case server.Code == invalidPassword || strings.Contains(server.Message, "authentication failed"):
		return fmt.Errorf("%w: wrong password or user name: %s", store.ErrRefused, server.Message)
	case server.Code == invalidAuthorization, server.Code == unknownDatabase, server.Code == insufficientPrivilege:
		return fmt.Errorf("%w: %s", store.ErrRefused, server.Message)
	default:
		return err
	}
}
