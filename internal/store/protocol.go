package store

import (
	"context"
	"time"
)

// Protocol is how replicas agree. Each call commits by itself, and none waits
// for a job's row: a locked row is skipped, and the caller asks again.
type Protocol interface {
	// Register stores definitions and returns where their jobs stand, leaving out
	// those whose rows were locked.
	Register(ctx context.Context, replica Identity, definitions []Definition) ([]Registered, error)
	// Retire marks the program's jobs, but for those kept, as having left its
	// configuration. It alone waits for rows, and only for theirs.
	Retire(ctx context.Context, program string, kept []JobID) error
	// Poll is a replica's heartbeat, and finds what no timer would tell it.
	Poll(ctx context.Context, holder Holder, draining bool) (News, error)

	// Claim decides ticks under their jobs' row locks.
	Claim(ctx context.Context, claim Claim) (Verdicts, error)
	// Recover settles a claim whose reply never came. It returns what that claim
	// decided, and from then on the claim can decide nothing.
	Recover(ctx context.Context, holder Holder, number int64) (Verdicts, error)
	// Renew reports true for each lease that it extended, false for each that is
	// gone, and nothing for those whose rows were locked.
	Renew(ctx context.Context, holder Holder, leases []Lease) (map[Lease]bool, error)
	// Finish records results, at most one for each job, and frees their leases.
	// It is idempotent, and leaves out those whose rows were locked.
	Finish(ctx context.Context, holder Holder, results []Result) ([]Recorded, error)
	// AbandonJobs ends the leases of a dead process, but for those on remote work,
	// and voids its claims still on their way. It fails if a row was locked.
	AbandonJobs(ctx context.Context, holder Holder) error
}

// Identity is one replica with one configuration.
type Identity struct {
	Holder Holder
	Name   string
	// Program tells apart the programs that share a database. Replicas of one
	// program are meant to have the same Config.
	Program, Config string
	Version         string
}

// Definition is what the database knows of a job, for deciding and for showing.
type Definition struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Kind        string `json:"kind"`
	// Schedule is the fingerprint of a spec stored with SaveSchedules.
	Schedule string   `json:"schedule"`
	Always   bool     `json:"always"`
	FollowUp bool     `json:"follow_up"`
	Paused   bool     `json:"paused"`
	OnLost   string   `json:"on_lost"`
	After    []string `json:"after,omitempty"`
}

// Registered is where a job stands: its ticks count from after Cursor.
type Registered struct {
	Name   string
	Job    JobID
	Cursor time.Time
}

// News is the answer to a poll.
type News struct {
	Now time.Time
	// Wanted are jobs with a pending kick-off, and @always jobs due to start.
	Wanted []JobID
	// Strays are jobs that any replica should see to, even one that does not have
	// them: a lease has expired, or a kick-off waits for a job that is gone.
	Strays map[JobID]string
	// Cancelled are this replica's runs that someone has asked to stop.
	Cancelled []int64
	// Rank is this replica's place among the Peers that share its configuration
	// and take work, counting from 0.
	Rank, Peers int
	// Outdated asks the replica to register again: the stored definitions came
	// from a configuration that no live replica has.
	Outdated bool
}

// Claim asks for a batch of decisions.
type Claim struct {
	Holder  Holder
	Replica string
	// Number grows with each of a holder's claims.
	Number int64
	// Capacity is how many runs the replica can start.
	Capacity int
	// Asks has at most one for each job.
	Asks []Ask
}

// Ask is a claim's part for one job.
type Ask struct {
	Job JobID
	// First to Last are Count scheduled ticks, to be decided together.
	First, Last time.Time
	Count       int64
	// Expires is when Last becomes too late to start: past catch_up, past its
	// window, or overtaken by the next tick.
	Expires time.Time
	// Kickoffs asks for the job's lease, pending kick-offs and @always to be
	// looked at too.
	Kickoffs bool

	// TTL is the lease's term. It is zero if the replica does not have the job.
	TTL time.Duration
	// Remote work can outlive the replica. A run that Waits needs mutexes first.
	Remote, Waits bool
}

// KickoffsPerClaim bounds the kick-offs that one claim decides, and so its reply.
const KickoffsPerClaim = 1000

// Verdicts is the answer to a claim.
type Verdicts struct {
	Now     time.Time
	Decided []Decision
	// Lost are the runs that the claim found with an expired lease.
	Lost []Decision
	// Unsettled has the asks whose ticks the claim did not decide.
	Unsettled []Unsettled
}

// Decision is a ledger row that a claim wrote.
type Decision struct {
	Job     JobID
	At      time.Time
	Source  Source
	Outcome Outcome
	Count   int64
	// RunID is the run started or absorbing, which has by now Absorbed so many.
	RunID, Absorbed int64

	// The rest describes a run.
	Token             int64
	Tick, LastSuccess time.Time
	// Previous is how the job's run before this one ended.
	Previous State
}

// Unsettled says why an ask came to nothing.
type Unsettled struct {
	Job    JobID
	Reason Reason
	At     time.Time
}

// Reason is why an ask came to nothing.
type Reason string

// The reasons.
const (
	// AlreadyDecided: another claim has decided the job's ticks through At.
	AlreadyDecided Reason = "decided"
	// Locked: the row was locked, which settles nothing.
	Locked Reason = "locked"
	// Early: the tick is not yet due by the database's clock.
	Early Reason = "early"
	// Straddles: the ticks before At have another outcome than the rest.
	Straddles Reason = "straddles"
	// NoCapacity: a run could start, but not on this replica.
	NoCapacity Reason = "full"
)

// Lease names one acquisition of a job's lease.
type Lease struct {
	Job          JobID
	RunID, Token int64
	TTL          time.Duration
}

// Result is how a run ended.
type Result struct {
	Lease
	State State
	// Ended is the true end, by the database's clock.
	Ended    time.Time
	Attempts int
	ExitCode *int
	Error    string
}

// Recorded is what the ledger says of a run after Finish.
type Recorded struct {
	RunID    int64
	State    State
	Absorbed int64
	// Swept is set if a claim had marked the run lost first, and reported it.
	Swept bool
}
