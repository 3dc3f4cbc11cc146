package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

const testTerm = 2 * time.Second

func keep(t *testing.T, renew func(context.Context, []string) (map[string]bool, error)) context.Context {
	t.Helper()
	keeper := NewKeeper(renew)
	t.Cleanup(keeper.Close)
	held, _ := keeper.Request().Keep(t.Context(), "stick", testTerm)
	return held
}

func deadlineOf(held context.Context) (deadline tether.Instant) {
	tether.Watch(held, func(to tether.Instant) { deadline = to })()
	return deadline
}

func TestALeaseThatCannotBeProvenIsLostBeforeItLapses(t *testing.T) {
	t.Parallel()
	for name, renew := range map[string]func(context.Context, []string) (map[string]bool, error){
		"fails":   func(context.Context, []string) (map[string]bool, error) { return nil, errors.New("down") },
		"skips":   func(context.Context, []string) (map[string]bool, error) { return map[string]bool{}, nil },
		"refuses": func(context.Context, []string) (map[string]bool, error) { return map[string]bool{"stick": false}, nil },
		"hangs": func(ctx context.Context, _ []string) (map[string]bool, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			held := keep(t, renew)
			lapses := tether.Now().Add(testTerm)
			if <-held.Done(); !errors.Is(context.Cause(held), ErrLost) || deadlineOf(held) >= lapses {
				t.Errorf("it ended with %v, and its work may last %s past the lease", context.Cause(held), deadlineOf(held).Sub(lapses))
			}
		})
	}
}

func TestATermIsCountedFromTheRequestAndAHungOneHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	arrived, answer := make(chan tether.Instant, 1), make(chan struct{})
	held := keep(t, func(ctx context.Context, _ []string) (map[string]bool, error) {
		if calls.Add(1) != 2 {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		arrived <- tether.Now()
		<-answer
		return map[string]bool{"stick": true}, nil
	})
	first, received := deadlineOf(held), <-arrived
	time.Sleep(testTerm / 5)
	close(answer)
	if <-held.Done(); deadlineOf(held) <= first || deadlineOf(held) >= received.Add(testTerm) {
		t.Errorf("the deadline moved by %s, to %s after the renewal arrived", deadlineOf(held).Sub(first), deadlineOf(held).Sub(received))
	}
}
