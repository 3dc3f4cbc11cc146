package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/singletond/singletond/internal/guard"
	"github.com/singletond/singletond/internal/runscope"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/connect"
)

// Options set up a [Client]. The zero value is ready.
type Options struct {
	// Holder names this process in `singletond status`. The default is the host's name.
	Holder string
	// TTL is how long a stick stays taken after its holder was last heard from: at
	// least 2 seconds, and by default 2 minutes.
	TTL time.Duration
}

const (
	longestName = 128
	// A dead waiter holds up the line for no longer than this.
	longestPatience = 10 * time.Second
	callTimeout     = 5 * time.Second
	retryEvery      = 250 * time.Millisecond
)

// Client takes mutexes. It is safe for concurrent use.
type Client struct {
	options Options
	holder  store.Holder
	// Two pools, so that a crowd of waiters cannot starve a renewal.
	database, renewals *store.Store
	migrated           atomic.Bool
	keeper             *Keeper[store.Ticket]
	usher              *usher
	removeWill         func()
}

// Open checks a postgres:// URL or sqlite:PATH. The database is first contacted
// by Acquire.
func Open(database string, options Options) (*Client, error) {
	host, _ := os.Hostname() // only a label
	options.Holder, options.TTL = cmp.Or(options.Holder, host), cmp.Or(options.TTL, 2*time.Minute)
	if options.TTL < 2*time.Second {
		return nil, errors.New("the lease must last at least 2s")
	}
	c := &Client{options: options, holder: store.NewHolder()}
	var err error
	if c.database, err = connect.Lazy(database); err != nil {
		return nil, err
	}
	if c.renewals, err = connect.Lazy(database); err != nil {
		c.database.Close()
		return nil, err
	}
	c.keeper, c.usher = NewKeeper(c.renewals.RenewTurns), newUsher(c.database, c.holder)
	c.removeWill = guard.AddWill(guard.Will{Database: database, Holder: int64(c.holder)})
	return c, nil
}

// Close frees the client's connections. Release every lease first.
func (c *Client) Close() {
	c.removeWill()
	c.keeper.Close()
	c.usher.close()
	c.database.Close()
	c.renewals.Close()
}

// Acquire waits its turn for a mutex, for as long as wait allows: 0 is one try.
// Its error wraps [ErrHeld] or [ErrUnavailable] when the wait ran out. The lease
// is renewed until it is released, even after ctx ends.
func (c *Client) Acquire(ctx context.Context, mutex Mutex, wait time.Duration) (*Lease, error) {
	if mutex.Name == "" || len(mutex.Name) > longestName || mutex.Name != store.Storable(mutex.Name) {
		return nil, fmt.Errorf("a mutex's name is 1 to %d bytes of text", longestName)
	}
	if row, ok := mutex.Backend.(Row); ok && row.Database == "" {
		row.Database = c.database.PostgresURL()
		mutex.Backend = row
	}
	t := c.newTurn(ctx, mutex, wait)
	warn := runscope.From(ctx).Warn
	for {
		held, err := t.take(ctx)
		if err == nil {
			return held, nil
		}
		if errors.Is(err, ErrUnavailable) && t.left() > 0 && ctx.Err() == nil {
			warn(fmt.Sprintf("still waiting for the mutex %q: %v", mutex.Name, err))
			warn = func(string) {}
			if pause(ctx, retryEvery) {
				continue
			}
		}
		_ = t.leave() // if not, the place expires
		return nil, fmt.Errorf("mutex %q: %w", mutex.Name, cmp.Or(context.Cause(ctx), err))
	}
}

func (c *Client) newTurn(ctx context.Context, mutex Mutex, wait time.Duration) *turn {
	scope := runscope.From(ctx)
	t := &turn{client: c, backend: mutex.Backend, began: time.Now(), wait: wait, Turn: store.Turn{
		Mutex: mutex.Name, Ticket: store.Ticket(store.NewHolder()), Holder: c.holder,
		Label:  cmp.Or(scope.Label, fmt.Sprintf("process %d on %s", os.Getpid(), c.options.Holder)),
		Leased: mutex.Backend == nil, Remote: scope.Remote, Term: cmp.Or(scope.LeaseTTL, c.options.TTL),
	}}
	t.Patience = min(t.Term, longestPatience)
	return t
}

// call bounds a request to the coordination database, and marks what is worth
// trying again.
func (c *Client) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !c.migrated.Load() {
		if err := c.database.Migrate(ctx); err != nil {
			return unavailable(err)
		}
		c.migrated.Store(true)
	}
	return unavailable(request(ctx))
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, store.ErrRefused) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
