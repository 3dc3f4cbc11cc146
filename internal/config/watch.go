package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

const (
	lookEvery = 250 * time.Millisecond
	// A file must rest this long before it is read: it may be half written.
	settleTime = time.Second
)

// watchList is the glob patterns of what was read, and how each stood just before.
// Polling them sees a swapped symbolic link and a network file system's changes,
// which notifications do not.
type watchList struct {
	patterns []string
	state    string
}

func (w *watchList) add(pattern string) {
	w.patterns, w.state = append(w.patterns, pattern), w.state+stateOf(pattern)
}

func (w *watchList) look() string {
	var state strings.Builder
	for _, pattern := range w.patterns {
		state.WriteString(stateOf(pattern))
	}
	return state.String()
}

func stateOf(pattern string) string {
	var state strings.Builder
	paths, _ := filepath.Glob(pattern) // the loader reports a bad pattern
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			system, _ := info.Sys().(*syscall.Stat_t)
			fmt.Fprintln(&state, path, info.Size(), info.ModTime().UnixNano(), info.Mode(), system.Ino)
		}
	}
	return state.String()
}

// Watch loads the configuration again on each hang-up, and when its files have
// changed and settled, until ctx ends.
func Watch(ctx context.Context, flags *pflag.FlagSet, current *Config, hangups <-chan os.Signal, reloaded func(*Config, error)) {
	watched, seen, since := current.watched, current.watched.state, time.Now()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		case <-ticker.C:
			if now := watched.look(); now != seen {
				seen, since = now, time.Now()
			}
			if seen == watched.state || time.Since(since) < settleTime {
				continue
			}
		}
		l := load(flags, ForRun)
		if len(l.watched.patterns) > 0 { // there are none if the usual file has gone
			watched = l.watched
		} else {
			watched.state = watched.look()
		}
		if seen = watched.state; len(l.mistakes) > 0 {
			reloaded(nil, l.mistakes)
		} else {
			reloaded(l.Config, nil)
		}
	}
}
