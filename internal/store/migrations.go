package store

import (
	"fmt"
	"io/fs"
)

// Migrations reads the files of a backend's migrations folder, in the order of
// their names. The first is version 1. A released file is never edited, and a new
// one only adds, so that older binaries keep working on the newer schema.
func Migrations(embedded fs.FS) ([]string, error) {
	names, err := fs.Glob(embedded, "migrations/*.sql")
	if err != nil {
		return nil, fmt.Errorf("list migrations: %w", err)
	}
	scripts := make([]string, len(names))
	for i, name := range names {
		script, err := fs.ReadFile(embedded, name)
		if err != nil {
			return nil, fmt.Errorf("read a migration: %w", err)
		}
		scripts[i] = string(script)
	}
	return scripts, nil
}
