package postgres

import (
	"strings"
	"testing"
)

func TestScriptsAreCutWhereTheServerWouldCutThem(t *testing.T) {
	for script, want := range map[string]int{
		"VACUUM a; VACUUM b;":                          2,
		`SELECT ';', E'\';', ";" -- ;` + "\n; ; END":   2,
		"DO $x$ BEGIN PERFORM 1; END $x$; SELECT $1":   2,
		"/* a; /* b; */ c; */ SELECT 1":                1,
		"CREATE RULE r AS ON INSERT TO t DO (a; b); c": 2,
		"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END; SELECT f()": 2,
		"-- nothing": 0,
	} {
		if got := splitStatements(script); len(got) != want {
			t.Errorf("%q gave %d statements, want %d", script, len(got), want)
		}
	}
}

func TestAScriptMayNotEndItsOwnTransaction(t *testing.T) {
	for script, allowed := range map[string]bool{
		"BEGIN; UPDATE t SET a = 1; COMMIT":                       false,
		"select 1; end":                                           false,
		"SAVEPOINT s; ROLLBACK TO s; SELECT 'commit'":             true,
		"DO $$ BEGIN NULL; END $$; SELECT CASE WHEN a THEN 1 END": true,
		"COPY t FROM STDIN":                                       false,
	} {
		if err := CheckScript(script, false); (err == nil) != allowed {
			t.Errorf("%q gave %v", script, err)
		}
	}
}

func FuzzSplitStatements(f *testing.F) {
	f.Add("DO $x$ a; $x$; /* b */ SELECT E'\\'';")
	f.Fuzz(func(t *testing.T, script string) {
		rest := script
		for _, statement := range splitStatements(script) {
			var found bool
			if _, rest, found = strings.Cut(rest, statement.text); !found || len(statement.words) == 0 {
				t.Fatalf("%q is not the next piece of %q", statement.text, script)
			}
		}
	})
}
