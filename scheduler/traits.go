package scheduler

import (
	"errors"

	"github.com/singletond/singletond/jobs"
)

// workTraits is what scheduling needs to know of a job's work.
type workTraits struct {
	kind string
	// spawns: some of it is a command, which needs the guard.
	spawns bool
	// spawnsAtOnce: its first act is to create a process, which takes a while.
	spawnsAtOnce bool
	// remote: some of it can go on after this process has died.
	remote bool
	// sealed: it is one transaction on the coordination database.
	sealed bool
	// foreign: some of it is the program's own code, which may return nil just
	// because it was told to stop.
	foreign bool
}

func (j *job) examineWork(postgresURL string) error {
	switch work := j.Work.(type) {
	case jobs.Command:
		j.kind, j.spawnsAtOnce = "command", len(j.Mutexes) == 0
	case jobs.HTTP:
		j.kind = "http"
	case jobs.SQL:
		j.kind = "sql"
		j.sealed = !work.NoTransaction && (work.Database == "" || work.Database == postgresURL)
	case jobs.Steps:
		j.kind = "steps"
		if len(work) > 0 && len(j.Mutexes) == 0 {
			_, j.spawnsAtOnce = work[0].(jobs.Command)
		}
	default:
		j.kind = "func"
	}
	return j.examinePart(j.Work, postgresURL)
}

func (t *workTraits) examinePart(part jobs.Work, postgresURL string) error {
	switch work := part.(type) {
	case nil:
		return errors.New("it has no work")
	case *jobs.Command, *jobs.HTTP, *jobs.SQL, *jobs.Steps:
		return errors.New("give its work as a value, not a pointer")
	case jobs.Command:
		t.spawns = true
	case jobs.HTTP:
		t.remote = true
	case jobs.SQL:
		t.remote = true
		if work.Database == "" && postgresURL == "" {
			return errors.New("sql runs only on PostgreSQL, never on the SQLite file: give the job a database")
		}
	case jobs.Steps:
		for _, step := range work {
			if err := t.examinePart(step, postgresURL); err != nil {
				return err
			}
		}
	default:
		t.foreign = true
	}
	return nil
}
