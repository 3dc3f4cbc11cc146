// Package connect picks the backend that a database URL names.
package connect

import (
	"context"
	"errors"
	"strings"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/postgres"
	"github.com/singletond/singletond/internal/store/sqlite"
)

// Lazy checks the URL and returns a store that connects on first use. The caller
// migrates it, or relies on another that does.
func Lazy(database string) (*store.Store, error) {
	var backend store.Backend
	var err error
	if path, ok := strings.CutPrefix(database, "sqlite:"); ok {
		backend, err = sqlite.Open(path)
	} else if strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://") {
		backend, err = postgres.Open(database)
	} else {
		err = errors.New("the database must be a postgres:// URL or sqlite:PATH")
	}
	if err != nil {
		return nil, err
	}
	return &store.Store{Backend: backend}, nil
}

// Open returns a store that has answered and whose schema is up to date.
func Open(ctx context.Context, database string) (*store.Store, error) {
	s, err := Lazy(database)
	if err != nil {
		return nil, err
	}
	if err := s.Migrate(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
