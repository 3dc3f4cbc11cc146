package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// turn is one call of Acquire. Whatever the back end, it waits in the coordination
// database's line, which makes it first come, first served and shows it in status.
type turn struct {
	store.Turn
	client  *Client
	backend Backend
	began   time.Time
	wait    time.Duration
}

func (t *turn) left() time.Duration { return max(t.wait-time.Since(t.began), 0) }

func (t *turn) take(ctx context.Context) (*Lease, error) {
	if t.Leased {
		return t.takeLeased(ctx)
	}
	return t.takeFromBackend(ctx)
}

func (t *turn) takeLeased(ctx context.Context) (*Lease, error) {
	for {
		request := t.client.keeper.Request()
		token, err := t.takeToken(ctx)
		if err != nil {
			return nil, err
		}
		if token != 0 {
			held, stop := request.Keep(ctx, t.Ticket, t.Term)
			return t.lease(held, token, stop), nil
		}
		if err := t.awaitFront(ctx, request); err != nil {
			return nil, err
		}
	}
}

func (t *turn) takeToken(ctx context.Context) (token int64, err error) {
	err = t.client.call(ctx, func(ctx context.Context) (err error) {
		token, err = t.client.database.TakeTurn(ctx, t.Turn)
		return err
	})
	return token, err
}

// awaitFront keeps the place that request took, until it is worth asking again.
func (t *turn) awaitFront(ctx context.Context, request Request[store.Ticket]) error {
	if t.left() == 0 {
		return ErrHeld
	}
	place, stop := request.Keep(ctx, t.Ticket, t.Patience)
	defer stop()
	defer t.client.usher.forget(t.Ticket)
	select {
	case <-t.client.usher.expect(t.Ticket):
	case <-place.Done():
	case <-time.After(t.left()):
	}
	return context.Cause(ctx)
}

func (t *turn) takeFromBackend(ctx context.Context) (*Lease, error) {
	request, err := t.reachFront(ctx)
	if err != nil {
		return nil, err
	}
	// Only the order of the line depends on the place, so losing it harms no hold.
	_, stopPlace := request.Keep(ctx, t.Ticket, t.Patience)
	hold, err := t.backend.Take(ctx, t.Mutex, t.left(), t.Term)
	if err != nil {
		stopPlace()
		return nil, err
	}
	// The proof comes after the token, so that no later holder can have a lower one.
	token, err := t.takeToken(ctx)
	var held context.Context
	var stop func()
	if err == nil {
		held, stop, err = keepHold(ctx, hold)
	}
	if stopPlace(); err != nil {
		hold.Release()
		_ = t.leave() // the place may have a token by now, so the next try needs another
		t.Ticket = store.Ticket(store.NewHolder())
		return nil, err
	}
	_, stopPlace = t.client.keeper.Request().Keep(ctx, t.Ticket, t.Term)
	if hold.Token() != 0 {
		token = hold.Token()
	}
	return t.lease(held, token, func() { stop(); stopPlace(); hold.Release() }), nil
}

// reachFront waits for those ahead. When time is up it lets the back end be asked
// once, since they may be waiting for a stick that is free.
func (t *turn) reachFront(ctx context.Context) (Request[store.Ticket], error) {
	for {
		request := t.client.keeper.Request()
		var front bool
		err := t.client.call(ctx, func(ctx context.Context) (err error) {
			front, err = t.client.database.JoinLine(ctx, t.Turn)
			return err
		})
		if err != nil || front || t.left() == 0 {
			return request, err
		}
		if err := t.awaitFront(ctx, request); err != nil && !errors.Is(err, ErrHeld) {
			return request, err
		}
	}
}

// keepHold proves a hold, now and until stop is called.
func keepHold(ctx context.Context, hold Hold) (held context.Context, stop func(), err error) {
	type only struct{}
	keeper := NewKeeper(func(ctx context.Context, _ []only) (map[only]bool, error) {
		return map[only]bool{{}: true}, hold.Prove(ctx)
	})
	request := keeper.Request()
	first, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := hold.Prove(first); err != nil {
		keeper.Close()
		return nil, nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	held, stopKeeping := request.Keep(ctx, only{}, hold.Term())
	released := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-hold.Dropped():
			keeper.Revoke(only{})
		case <-released:
		}
	})
	return held, func() {
		close(released)
		watcher.Wait()
		stopKeeping()
		keeper.Close()
	}, nil
}

func (t *turn) lease(held context.Context, token int64, stop func()) *Lease {
	return &Lease{ctx: held, token: token, release: sync.OnceValue(func() error {
		lost := errors.Is(context.Cause(held), ErrLost)
		stop()
		if err := t.leave(); !lost {
			return err
		}
		return ErrLost
	})}
}

// leave tries for a moment. After that the turn is left to expire.
func (t *turn) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), min(t.Term, callTimeout))
	defer cancel()
	for {
		err := unavailable(t.client.database.LeaveLine(ctx, t.Ticket))
		if !t.client.migrated.Load() || !errors.Is(err, ErrUnavailable) || !pause(ctx, retryEvery) {
			return err
		}
	}
}
