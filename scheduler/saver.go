package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/store"
)

const (
	saveEvery = 500 * time.Millisecond
	// Past its head, a run's output is written no faster than this many bytes a second.
	saveRate = 16 << 10
	// bytesPerSave keeps each write short, which matters on SQLite.
	bytesPerSave = 1 << 20
	// mostUnsaved bounds the ended runs whose output is held while it cannot be stored.
	mostUnsaved = 500
)

// outputSaver copies the output of runs to the database while they go on.
type outputSaver struct {
	database *store.Store
	rush     *rush
	emit     func(Event)
	wake     signal

	mu      sync.Mutex
	outputs map[*output]*saving
}

type saving struct {
	position  int64
	notBefore time.Time
	fresh     bool
	// done is set when the run has ended, and closed when all is stored.
	done chan struct{}
}

func newOutputSaver(database *store.Store, rush *rush, emit func(Event)) *outputSaver {
	return &outputSaver{database: database, rush: rush, emit: emit, wake: newSignal(), outputs: map[*output]*saving{}}
}

// note says that o has more to store.
func (s *outputSaver) note(o *output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.savingOf(o).fresh = true
}

// finish has the rest of o stored at once, and then closes the channel.
func (s *outputSaver) finish(o *output) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	progress := s.savingOf(o)
	progress.done = make(chan struct{})
	s.wake.raise()
	return progress.done
}

func (s *outputSaver) savingOf(o *output) *saving {
	if s.outputs[o] == nil {
		s.outputs[o] = &saving{notBefore: time.Now().Add(saveEvery / 2)}
	}
	return s.outputs[o]
}

func (s *outputSaver) loop(ctx context.Context) {
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.wake:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s.rush.giveWay(ctx, outputPatience/2)
		if err := s.saveDue(ctx); err != nil && ctx.Err() == nil {
			s.shed(err)
			sleep(ctx, saveEvery)
		}
	}
}

// saveRest makes one last try when the replica stops.
func (s *outputSaver) saveRest(ctx context.Context) {
	if err := s.saveDue(ctx); err != nil {
		s.emit(Event{Kind: Warning, Text: "the output of some runs could not be stored", Err: err})
	}
}

// snapshot is an output that is due, and how far a write will take it.
type snapshot struct {
	output   *output
	position int64
	final    bool
}

func (s *outputSaver) saveDue(ctx context.Context) error {
	for due := s.due(); len(due) > 0; {
		var chunks []store.Chunk
		taken := 0
		for size := 0; taken < len(due) && size < bytesPerSave; taken++ {
			for _, chunk := range due[taken].output.since(due[taken].position) {
				chunks, size, due[taken].position = append(chunks, chunk), size+len(chunk.Data)+1000, chunk.End()
			}
		}
		if len(chunks) > 0 {
			call, cancel := context.WithTimeout(ctx, claimTimeout)
			err := s.database.SaveOutput(call, chunks)
			cancel()
			if err != nil {
				s.tryAgain(due)
				return err
			}
		}
		s.saved(due[:taken])
		due = due[taken:]
	}
	return nil
}

func (s *outputSaver) due() (due []snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for o, progress := range s.outputs {
		if final := progress.done != nil; final || progress.fresh && now.After(progress.notBefore) {
			progress.fresh = false
			due = append(due, snapshot{output: o, position: progress.position, final: final})
		}
	}
	return due
}

func (s *outputSaver) tryAgain(unsaved []snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, snap := range unsaved {
		s.outputs[snap.output].fresh = true
	}
}

func (s *outputSaver) saved(written []snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, snap := range written {
		progress := s.outputs[snap.output]
		pastHead := min(snap.position-max(progress.position, store.OutputHead), store.OutputTail)
		progress.position, progress.notBefore = snap.position, time.Now().Add(time.Duration(pastHead)*time.Second/saveRate)
		if snap.final {
			close(progress.done)
			delete(s.outputs, snap.output)
		}
	}
}

// shed bounds the memory held for a database that takes results but not output.
func (s *outputSaver) shed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := 0
	for o, progress := range s.outputs {
		if progress.done == nil {
			continue
		}
		if ended++; ended > mostUnsaved {
			delete(s.outputs, o)
			s.emit(Event{Kind: Warning, Job: o.run.job.Name, RunID: o.run.lease.RunID, Text: "the run's output could not be stored", Err: err})
		}
	}
}
