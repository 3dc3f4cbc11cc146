package scheduler

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errCancelled = errors.New("cancelled by an operator")
	errShutdown  = errors.New("cancelled because the replica is stopping")
	errReplaced  = errors.New("cancelled because the job's definition changed")
)

// runs is the runs in progress on this replica, and the room for more.
type runs struct {
	// slots holds a value for each run at work, or reserved by a claim in flight.
	slots chan struct{}
	freed signal
	// spawning counts the runs whose process is yet to be created.
	spawning atomic.Int64
	spawned  signal

	// busy counts runs and reservations: all that a drain waits for.
	busy    sync.WaitGroup
	aborted chan struct{}

	mu       sync.Mutex
	active   map[int64]*run
	closed   bool
	aborting bool
}

func newRuns(limit int) *runs {
	return &runs{
		slots: make(chan struct{}, limit), freed: newSignal(), spawned: newSignal(),
		aborted: make(chan struct{}), active: map[int64]*run{},
	}
}

// room is how many more runs could start.
func (rs *runs) room() int {
	if rs.isClosed() {
		return 0
	}
	return cap(rs.slots) - len(rs.slots)
}

func (rs *runs) freeSlot() {
	<-rs.slots
	rs.freed.raise()
}

// reservation is slots set aside for runs that a claim may win.
type reservation struct {
	runs  *runs
	slots int
}

// reserve sets aside up to n slots, and none once the replica is draining.
func (rs *runs) reserve(n int) *reservation {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := &reservation{runs: rs}
	for full := rs.closed; r.slots < n && !full; {
		select {
		case rs.slots <- struct{}{}:
			r.slots++
		default:
			full = true
		}
	}
	if r.slots > 0 {
		rs.busy.Add(r.slots)
	}
	return r
}

// take splits off n slots.
func (r *reservation) take(n int) *reservation {
	r.slots -= n
	return &reservation{runs: r.runs, slots: n}
}

// release gives back the slots that are left.
func (r *reservation) release() {
	for ; r.slots > 0; r.slots-- {
		r.runs.freeSlot()
		r.runs.busy.Done()
	}
}

// goWith runs task in a goroutine that a drain waits for, and then releases room.
func (rs *runs) goWith(room *reservation, task func(*reservation)) {
	rs.busy.Go(func() {
		defer room.release()
		task(room)
	})
}

func (rs *runs) add(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.active[r.lease.RunID] = r
	rs.stopIfUnwanted(r)
}

func (rs *runs) remove(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.active, r.lease.RunID)
}

func (rs *runs) cancel(id int64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.active[id]; r != nil {
		r.cancel(errCancelled)
	}
}

// stopOutdatedResidents stops the @always runs whose jobs have changed or gone,
// since they would never end by themselves.
func (rs *runs) stopOutdatedResidents(current *roster) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.active {
		if !r.job.timetable.Always() {
			continue
		}
		if now := current.jobs[r.job.Name]; now == nil || now.Revision != r.job.Revision || now.Paused || !now.timetable.Always() {
			r.cancel(errReplaced)
		}
	}
}

// close begins a drain: nothing more is reserved, and @always runs make way.
func (rs *runs) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.closed = true
	for _, r := range rs.active {
		rs.stopIfUnwanted(r)
	}
}

// abort is a drain that waits for nothing.
func (rs *runs) abort() {
	rs.mu.Lock()
	if !rs.aborting {
		rs.aborting = true
		close(rs.aborted)
	}
	rs.mu.Unlock()
	rs.close()
}

func (rs *runs) stopIfUnwanted(r *run) {
	if rs.aborting || rs.closed && r.job.timetable.Always() {
		r.cancel(errShutdown)
	}
}

func (rs *runs) isClosed() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.closed
}

// wait returns when, after close, no run is at work and none can start.
func (rs *runs) wait() { rs.busy.Wait() }

// expectSpawn notes a process about to be created. Call done once it has been.
func (rs *runs) expectSpawn() (done func()) {
	rs.spawning.Add(1)
	return sync.OnceFunc(func() {
		rs.spawning.Add(-1)
		rs.spawned.raise()
	})
}

// awaitSpawns waits until few processes are yet to be created, so that a replica
// claims no faster than it starts.
func (rs *runs) awaitSpawns(few int64, patience time.Duration) {
	if rs.spawning.Load() <= few {
		return
	}
	for timeout := time.After(patience); rs.spawning.Load() > few; {
		select {
		case <-rs.spawned:
		case <-timeout:
			return
		}
	}
}
