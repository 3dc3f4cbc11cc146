package scheduler

import (
	"container/heap"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// headStart is how long the other replicas let one go first on a tick. It shares
// out the work and spares the database a race; the row lock still decides.
const headStart = 25 * time.Millisecond

// entry is where one job stands in this replica's eyes.
type entry struct {
	id   store.JobID
	name string
	// job is nil for a stray: another program's job, or one that is gone.
	job *job

	// cursor is the latest tick seen decided, and next the one after it, if any.
	cursor, next time.Time
	// splitAt is a time that the next ask's ticks must all come before.
	splitAt time.Time
	// kicked is set while the job's kick-offs or its lease need a look.
	kicked bool
	// parked is set while it could run but for want of room here.
	parked bool
	retry  backoff

	wake  time.Time
	order int64 // among entries that wake together
	index int   // in the heap, or -1
}

// agenda holds the jobs in the order in which they need the database's attention.
// Its times are the database's.
type agenda struct {
	entries map[store.JobID]*entry
	waiting wakeHeap
	parked  []*entry
	// rank is this replica's place among its peers.
	rank, peers int
	// lastNext spares jobs that share a timetable the same arithmetic.
	lastNext struct {
		of          *timetable
		after, next time.Time
	}
}

// adopt replaces the jobs. One whose schedule is the same keeps its place, and one
// whose row could not be registered yet keeps its old definition.
func (a *agenda) adopt(enrolled enrolment) {
	old := a.entries
	a.entries, a.waiting, a.parked = make(map[store.JobID]*entry, len(enrolled.rows)), nil, nil
	add := func(e *entry) {
		a.entries[e.id] = e
		e.index = -1
		a.advance(e, e.cursor)
		a.plan(e)
	}
	for name, row := range enrolled.rows {
		e := &entry{id: row.Job, name: name, job: enrolled.roster.jobs[name], cursor: row.Cursor}
		if was := old[e.id]; was != nil && was.job != nil && was.job.timetable.fingerprint == e.job.timetable.fingerprint {
			e.cursor, e.kicked = was.cursor, was.kicked
		}
		add(e)
	}
	for _, was := range old {
		if was.job != nil && enrolled.roster.jobs[was.name] != nil && enrolled.rows[was.name].Job == 0 {
			add(was)
		}
	}
}

// hear takes in a poll's news.
func (a *agenda) hear(news store.News) {
	if news.Rank != a.rank || news.Peers != a.peers {
		a.rank, a.peers = news.Rank, news.Peers
		for _, e := range a.entries {
			if !e.parked {
				a.plan(e)
			}
		}
	}
	kick := func(id store.JobID) {
		if e := a.entries[id]; e != nil && !e.kicked {
			e.kicked = true
			a.plan(e)
		}
	}
	for id, name := range news.Strays {
		if a.entries[id] == nil {
			a.entries[id] = &entry{id: id, name: name, index: -1}
		}
		kick(id)
	}
	for _, id := range news.Wanted {
		kick(id)
	}
}

// advance notes that the job's ticks are decided through a time.
func (a *agenda) advance(e *entry, through time.Time) {
	e.cursor, e.splitAt = through, time.Time{}
	e.next = a.nextTick(e.job.timetable, through)
}

func (a *agenda) nextTick(of *timetable, after time.Time) time.Time {
	last := &a.lastNext
	if last.of != of || !last.after.Equal(after) {
		last.of, last.after, last.next = of, after, time.Time{}
		if next, ok := of.Next(after); ok {
			last.next = next
		}
	}
	return last.next
}

// plan sets an entry to wake when it next has something to ask.
func (a *agenda) plan(e *entry) {
	e.order = int64(e.id)
	switch {
	case e.kicked:
		a.wakeAt(e, time.Time{})
	case e.job == nil:
		delete(a.entries, e.id)
	case e.next.IsZero():
		a.remove(e)
	case a.goesFirst(e):
		a.wakeAt(e, e.next)
	default:
		e.order = -e.order // help from the far end of the others' lists
		a.wakeAt(e, e.next.Add(headStart))
	}
}

// goesFirst deals each tick to one replica, differently from tick to tick.
func (a *agenda) goesFirst(e *entry) bool {
	const scatter = 2654435761
	return a.peers < 2 || (int64(e.id)+int64(uint32(e.next.Unix()*scatter)>>16))%int64(a.peers) == int64(a.rank) //nolint:gosec // a hash
}

// park sets an entry aside until there is room to run it, or until a time when its
// tick can be decided without room.
func (a *agenda) park(e *entry, until time.Time) {
	if until.IsZero() {
		a.remove(e)
	} else {
		a.wakeAt(e, until)
	}
	if !e.parked {
		e.parked = true
		a.parked = append(a.parked, e)
	}
}

// unpark wakes up to n parked entries, those that have waited longest first.
func (a *agenda) unpark(n int) {
	n = min(n, len(a.parked))
	for _, e := range a.parked[:n] {
		e.parked = false
		a.plan(e)
	}
	a.parked = a.parked[n:]
}

func (a *agenda) wakeAt(e *entry, wake time.Time) {
	if e.wake = wake; e.index < 0 {
		heap.Push(&a.waiting, e)
	} else {
		heap.Fix(&a.waiting, e.index)
	}
}

func (a *agenda) remove(e *entry) {
	if e.index >= 0 {
		heap.Remove(&a.waiting, e.index)
	}
}

// first is the entry that wakes soonest, or nil.
func (a *agenda) first() *entry {
	if len(a.waiting) == 0 {
		return nil
	}
	return a.waiting[0]
}

type wakeHeap []*entry

func (h *wakeHeap) Len() int { return len(*h) }

func (h *wakeHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	if order := a.wake.Compare(b.wake); order != 0 {
		return order < 0
	}
	return a.order < b.order
}

func (h *wakeHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *wakeHeap) Push(item any) {
	e, _ := item.(*entry)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *wakeHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	e.index, (*h)[last], *h = -1, nil, (*h)[:last]
	return e
}
