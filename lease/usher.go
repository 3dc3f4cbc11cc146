package lease

import (
	"context"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// lookEvery is how often the line is polled. A notification only brings a look forward.
const lookEvery = 250 * time.Millisecond

// usher tells a client's waiters when they reach the front. It asks for all of
// them in one query, and for nothing while none waits.
type usher struct {
	database *store.Store
	holder   store.Holder
	wake     chan struct{}
	tasks    sync.WaitGroup

	mu      sync.Mutex
	waiting map[store.Ticket]chan struct{}
	stop    context.CancelFunc // nil until someone has waited
}

func newUsher(database *store.Store, holder store.Holder) *usher {
	return &usher{database: database, holder: holder, wake: make(chan struct{}, 1), waiting: map[store.Ticket]chan struct{}{}}
}

// expect returns a channel that is closed when the ticket is seen at the front.
func (u *usher) expect(ticket store.Ticket) <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stop == nil {
		var ctx context.Context
		ctx, u.stop = context.WithCancel(context.Background())
		u.tasks.Go(func() { u.loop(ctx) })
		u.tasks.Go(func() { u.database.Listen(ctx, store.TopicMutexes, u.raise) })
	}
	front := make(chan struct{})
	u.waiting[ticket] = front
	u.raise()
	return front
}

func (u *usher) forget(ticket store.Ticket) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.waiting, ticket)
}

func (u *usher) raise() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

func (u *usher) close() {
	u.mu.Lock()
	if u.stop != nil {
		u.stop()
	}
	u.mu.Unlock()
	u.tasks.Wait()
}

func (u *usher) loop(ctx context.Context) {
	for {
		select {
		case <-u.wake:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return
		}
		u.mu.Lock()
		anyone := len(u.waiting) > 0
		u.mu.Unlock()
		if anyone {
			u.look(ctx)
		}
	}
}

func (u *usher) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	tickets, _ := u.database.TurnsAtFront(ctx, u.holder) // a lasting failure costs the waiters their places, and they report it
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, ticket := range tickets {
		if front, ok := u.waiting[ticket]; ok {
			close(front)
			delete(u.waiting, ticket)
		}
	}
}
