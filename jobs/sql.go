package jobs

import (
	"cmp"
	"context"
	"errors"

	"github.com/singletond/singletond/internal/runscope"
	"github.com/singletond/singletond/internal/store/postgres"
)

// SQL is statements for PostgreSQL.
type SQL struct {
	Statements string
	// Database is a PostgreSQL URL. The default is the coordination database,
	// where a job that is one transaction takes effect exactly once.
	Database string
	// NoTransaction is for VACUUM, or a procedure that commits.
	NoTransaction bool
}

// Do runs the statements on a connection of their own. They can read the run's
// variables as settings, such as current_setting('singletond.tick').
func (s SQL) Do(ctx context.Context, run Run) error {
	scope := runscope.From(ctx)
	script := postgres.Script{
		URL: cmp.Or(s.Database, scope.Database), Text: s.Statements, NoTransaction: s.NoTransaction,
		Settings: map[string]string{}, IdleLimit: scope.LeaseTTL / 2, Output: run.Stdout, Notices: run.Stderr,
	}
	if script.URL == "" {
		return errors.New("sql runs only on PostgreSQL: give the job a database")
	}
	for name, value := range run.variables() {
		script.Settings["singletond."+name] = value
	}
	if scope.Seal != nil {
		script.BeforeCommit = scope.Seal()
	}
	return script.Run(ctx)
}
