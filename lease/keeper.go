package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

// ErrLost is the cause with which a lease's context ends when its holder can no
// longer prove that it holds it.
var ErrLost = errors.New("the lease was lost")

// A lease's life, counted from when the last successful request was sent. An
// outage of half a lease ends by 5/8, which leaves time for two more tries.
func renewAfter(ttl time.Duration) time.Duration  { return ttl / 8 }
func retryAfter(ttl time.Duration) time.Duration  { return min(ttl/16, 2*time.Second) }
func cancelAfter(ttl time.Duration) time.Duration { return ttl / 10 * 8 }
func killAfter(ttl time.Duration) time.Duration   { return ttl / 10 * 9 }

// Go's timers stand still during suspend, so the keeper never sleeps for long.
const longestSleep = time.Second

// Keeper keeps leases alive, renewing all that are due in one request. K names
// one acquisition.
type Keeper[K comparable] struct {
	renew func(context.Context, []K) (map[K]bool, error)
	wake  chan struct{}
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	leases   map[K]*kept
	nextLook tether.Instant
}

type kept struct {
	ttl     time.Duration
	proven  tether.Instant // when the last successful request was sent
	renewAt tether.Instant
	tether  *tether.Tether
	cancel  context.CancelCauseFunc
}

// NewKeeper starts a keeper. For each lease, renew reports true if it now lasts
// a full term, false if it is gone, and nothing if it could not tell. A call
// that hangs does not hold back the next, so calls may overlap.
func NewKeeper[K comparable](renew func(context.Context, []K) (map[K]bool, error)) *Keeper[K] {
	ctx, stop := context.WithCancel(context.Background())
	k := &Keeper[K]{
		renew: renew, stop: stop, wake: make(chan struct{}, 1),
		leases: map[K]*kept{}, nextLook: tether.Never,
	}
	k.tasks.Go(func() { k.loop(ctx) })
	return k
}

// Close stops renewal. Leases still kept are lost.
func (k *Keeper[K]) Close() {
	k.stop()
	k.tasks.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, l := range k.leases {
		k.revoke(key, l)
	}
}

// Request marks the moment before a lease is asked for. Its term is counted from
// then, since the reply may take any time to arrive.
type Request[K comparable] struct {
	keeper *Keeper[K]
	sent   tether.Instant
}

// Request is called just before asking for leases.
func (k *Keeper[K]) Request() Request[K] { return Request[K]{k, tether.Now()} }

// Keep renews a lease that the request won, until stop is called, even after ctx
// ends. The context it returns ends with [ErrLost] before the lease can lapse.
func (r Request[K]) Keep(ctx context.Context, key K, ttl time.Duration) (held context.Context, stop func()) {
	k := r.keeper
	l := &kept{ttl: ttl, proven: r.sent, renewAt: r.sent.Add(renewAfter(ttl))}
	ctx, l.tether = tether.Attach(ctx, r.sent.Add(killAfter(ttl)))
	held, l.cancel = context.WithCancelCause(ctx)
	if tether.Now() >= l.cancelAt() {
		l.cancel(ErrLost)
		return held, func() {}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	k.leases[key] = l
	if l.renewAt < k.nextLook {
		k.nextLook = l.renewAt
		select {
		case k.wake <- struct{}{}:
		default:
		}
	}
	return held, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.leases[key] == l {
			delete(k.leases, key)
		}
		l.cancel(nil)
	}
}

// Revoke ends a lease that is known to be gone, and has its work killed at once.
func (k *Keeper[K]) Revoke(key K) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l, ok := k.leases[key]; ok {
		k.revoke(key, l)
	}
}

func (k *Keeper[K]) revoke(key K, l *kept) {
	delete(k.leases, key)
	l.cancel(ErrLost)
	l.tether.Move(tether.Now())
}

func (l *kept) cancelAt() tether.Instant { return l.proven.Add(cancelAfter(l.ttl)) }

func (k *Keeper[K]) loop(ctx context.Context) {
	timer := time.NewTimer(longestSleep)
	defer timer.Stop()
	for {
		now := tether.Now()
		due, patience, next := k.look(now)
		if len(due) > 0 {
			k.tasks.Go(func() { k.renewOnce(ctx, due, patience) })
		}
		timer.Reset(min(next.Sub(now), longestSleep))
		select {
		case <-timer.C:
		case <-k.wake:
		case <-ctx.Done():
			return
		}
	}
}

// look gives up the leases that went unproven too long, and picks those to
// renew. Leases nearly due go along, so that they come to share one request.
func (k *Keeper[K]) look(now tether.Instant) (due []K, patience time.Duration, next tether.Instant) {
	k.mu.Lock()
	defer k.mu.Unlock()
	anyDue := false
	for key, l := range k.leases {
		if now >= l.cancelAt() {
			delete(k.leases, key)
			l.cancel(ErrLost)
		} else if now >= l.renewAt {
			anyDue = true
		}
	}
	next = tether.Never
	for key, l := range k.leases {
		if anyDue && now >= l.proven.Add(renewAfter(l.ttl)/2) {
			due = append(due, key)
			l.renewAt = now.Add(retryAfter(l.ttl))
			patience = max(patience, 6*retryAfter(l.ttl))
		}
		next = min(next, l.renewAt, l.cancelAt())
	}
	k.nextLook = next
	return due, patience, next
}

func (k *Keeper[K]) renewOnce(ctx context.Context, due []K, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sent := tether.Now()
	answers, err := k.renew(ctx, due)
	if err != nil {
		return // the next try is already planned
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := tether.Now()
	for key, renewed := range answers {
		l, ok := k.leases[key]
		switch {
		case !ok:
		case !renewed:
			k.revoke(key, l)
		case sent > l.proven && now < l.cancelAt():
			l.proven, l.renewAt = sent, sent.Add(renewAfter(l.ttl))
			l.tether.Move(sent.Add(killAfter(l.ttl)))
		}
	}
}
