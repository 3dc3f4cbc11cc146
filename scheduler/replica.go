package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/guard"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/lease"
)

// replica is a Scheduler that is running: its goroutines and what they share.
type replica struct {
	*Scheduler
	holder  store.Holder
	clock   databaseClock
	health  health
	keeper  *lease.Keeper[store.Lease]
	mutexes *lease.Client
	results *recorder
	outputs *outputSaver
	rush    rush

	// What the claim loop hears from the registrar and the poller.
	enrolled mailbox[enrolment]
	news     mailbox[store.News]
	pollNow  signal
	// outdated asks the registrar to store the same jobs again.
	outdated signal
}

func newReplica(s *Scheduler) (*replica, error) {
	mutexes, err := lease.Open(s.options.Database, lease.Options{Holder: s.options.Replica, TTL: s.options.LeaseTTL})
	if err != nil {
		return nil, err
	}
	r := &replica{
		Scheduler: s, holder: store.NewHolder(), mutexes: mutexes,
		health:   health{emit: s.options.OnEvent},
		enrolled: make(mailbox[enrolment], 1), news: make(mailbox[store.News], 1),
		pollNow: newSignal(), outdated: newSignal(),
	}
	r.results = newRecorder(r)
	r.outputs = newOutputSaver(s.database, &r.rush, s.options.OnEvent)
	return r, nil
}

func (r *replica) emit(event Event) { r.options.OnEvent(event) }

func (r *replica) identity(config string) store.Identity {
	return store.Identity{
		Holder: r.holder, Name: store.Storable(r.options.Replica), Program: store.Program(), Config: config, Version: r.options.Version,
	}
}

// serve is the replica's whole life. Everything but starting runs goes on after
// ctx ends, until the last run has been recorded.
func (r *replica) serve(ctx context.Context) error {
	defer r.mutexes.Close()
	if err := r.awaitDatabase(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	defer guard.AddWill(guard.Will{Database: r.options.Database, Holder: int64(r.holder)})()
	r.keeper = lease.NewKeeper(func(ctx context.Context, leases []store.Lease) (map[store.Lease]bool, error) {
		return r.database.Renew(ctx, r.holder, leases)
	})
	defer r.keeper.Close()

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	joined := make(chan struct{})
	tasks.Go(func() { r.register(life, sync.OnceFunc(func() { close(joined) })) })
	select {
	case <-joined:
		for _, task := range []func(context.Context){
			newClaimer(r).loop, r.poll, r.listen, r.results.loop, r.outputs.loop, r.prune,
		} {
			tasks.Go(func() { task(life) })
		}
		<-ctx.Done()
		r.drain()
	case <-ctx.Done():
	}
	end()
	tasks.Wait()

	// If this fails, the replica drops off the list when its heartbeats are missed.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	r.outputs.saveRest(parting)
	_ = r.database.Abandon(parting, r.holder)
	return nil
}

// awaitDatabase returns once the schema is ready and renewals have a connection,
// or ctx has ended.
func (r *replica) awaitDatabase(ctx context.Context) error {
	for wait := backoff(100 * time.Millisecond); ; {
		err := r.database.Migrate(ctx)
		if err == nil {
			_, err = r.database.Renew(ctx, r.holder, nil)
		}
		if errors.Is(err, store.ErrRefused) {
			return err
		}
		if r.health.report(ctx, connecting, err) || !sleep(ctx, wait.next()) {
			return nil
		}
	}
}

// drain waits for the runs in progress, and then for their results to be written.
// It gives those up after a lease's term, when others have marked the runs lost.
func (r *replica) drain() {
	r.runs.close()
	r.pollNow.raise()
	r.runs.wait()
	recorded := r.results.close()
	select {
	case <-recorded:
	case <-time.After(r.options.LeaseTTL):
	case <-r.runs.aborted:
		select {
		case <-recorded:
		case <-time.After(3 * time.Second):
		}
	}
}
