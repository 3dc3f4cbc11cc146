package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"
)

// NewHolder draws a process's identity.
func NewHolder() Holder {
	var random [8]byte
	_, _ = rand.Read(random[:])                              // never fails
	return Holder(binary.BigEndian.Uint64(random[:])>>1 | 1) //nolint:gosec // 63 bits
}

// Program tells this program from others that share the database.
func Program() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Path
	}
	return ""
}

// Fingerprint is a short name for a schedule's spec or a configuration.
func Fingerprint(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}

// SaveSchedules stores schedule specs, as JSON, by fingerprint. With them a
// command can tell a job's ticks without the job file.
func (s *Store) SaveSchedules(ctx context.Context, specs map[string]string) error {
	// In order, so that replicas doing the same cannot deadlock.
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(specs)), 500) {
		statements := make([]Statement, len(batch))
		for i, fingerprint := range batch {
			statements[i] = SQL(`INSERT INTO singletond.schedules (fingerprint, spec) VALUES ($1, $2)
				ON CONFLICT DO NOTHING`, fingerprint, specs[fingerprint])
		}
		if _, err := s.write(ctx, "", statements...); err != nil {
			return fmt.Errorf("store schedules: %w", err)
		}
	}
	return nil
}

// BeginAttempt records that a run is on its given attempt, and reports whether
// the run is still open. An earlier attempt can then no longer commit.
func (s *Store) BeginAttempt(ctx context.Context, lease Lease, attempt int) (open bool, err error) {
	ids, err := s.write(ctx, "", SQL(`
		UPDATE singletond.ledger SET state = 'running', attempts = $3
		WHERE id = $1 AND token = $2 AND finished_at IS NULL AND attempts <= $3 RETURNING id`,
		lease.RunID, lease.Token, attempt))
	if err != nil {
		return false, err
	}
	return ids[0] != 0, nil
}

// Seal is the statement, for PostgreSQL, that checks a run's token and records
// its success inside the run's own transaction. Deferred checks come first, so
// that the job's row is locked for the commit alone.
func Seal(holder Holder, lease Lease, attempt int) string {
	return fmt.Sprintf("SET CONSTRAINTS ALL IMMEDIATE; SELECT singletond.seal(%d, %d, %d, %d, %d)",
		holder, lease.Job, lease.RunID, lease.Token, attempt)
}

// Join lists a replica, or notes its new configuration, and lets it claim.
func (s *Store) Join(ctx context.Context, replica Identity) error {
	_, err := s.write(ctx, TopicJobs,
		SQL(`INSERT INTO singletond.replicas (holder, name, program, config, version, started_at, joined_at, last_seen)
			VALUES ($1, $2, $3, $4, $5, clock_timestamp(), clock_timestamp(), clock_timestamp())
			ON CONFLICT (holder) DO UPDATE
			SET config = excluded.config, joined_at = excluded.joined_at, last_seen = excluded.last_seen`,
			replica.Holder, replica.Name, replica.Program, replica.Config, replica.Version),
		SQL(`INSERT INTO singletond.receipts (holder, claim) VALUES ($1, 0) ON CONFLICT DO NOTHING`, replica.Holder))
	return err
}

// Abandon frees what a process held, once its work is known to be gone, and takes
// it off the list of replicas.
func (s *Store) Abandon(ctx context.Context, holder Holder) error {
	return errors.Join(s.AbandonJobs(ctx, holder), s.abandonTurns(ctx, holder))
}

// Replica is a process that has joined and not left.
type Replica struct {
	Name      string    `json:"name"`
	LastSeen  time.Time `json:"last_seen"`
	Config    string    `json:"config"`
	Version   string    `json:"version"`
	Program   string    `json:"program"`
	StartedAt time.Time `json:"started_at"`
	Draining  bool      `json:"draining"`
	// Live is false once it has missed its heartbeats for 20 seconds.
	Live bool `json:"live"`
}

// Replicas lists, by name, those that were seen in the last ten minutes and have
// not left.
func (s *Store) Replicas(ctx context.Context) ([]Replica, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	return collect(ctx, s, SQL(`
		SELECT name, last_seen, config, version, program, started_at, draining,
		       holder IN (SELECT holder FROM singletond.live_replicas)
		FROM singletond.replicas WHERE NOT stopped AND last_seen > $1 ORDER BY name, started_at`,
		now.Add(-10*time.Minute)),
		func(row Row, r *Replica) error {
			return row.Scan(&r.Name, Time(&r.LastSeen), &r.Config, &r.Version, &r.Program,
				Time(&r.StartedAt), &r.Draining, &r.Live)
		})
}

// ConfigsDiffer reports whether live replicas of one program disagree on their
// jobs. Those that are draining start nothing, and do not count.
func ConfigsDiffer(replicas []Replica) bool {
	configs := map[string]string{}
	for _, r := range replicas {
		if !r.Live || r.Draining {
			continue
		}
		if seen, ok := configs[r.Program]; ok && seen != r.Config {
			return true
		}
		configs[r.Program] = r.Config
	}
	return false
}

// CountLive counts the replicas that are up.
func CountLive(replicas []Replica) (live int) {
	for _, r := range replicas {
		if r.Live {
			live++
		}
	}
	return live
}
