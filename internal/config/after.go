package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/singletond/singletond/internal/suggest"
)

// follower is a job with `after`.
type follower struct {
	name     string
	upstream []string
	place    value
}

// Past this many mistakes no more guesses are made, since each reads every name.
const mostHints = 20

func (l *loader) checkFollowers() {
	byName := make(map[string]*follower, len(l.followers))
	for i, f := range l.followers {
		byName[f.name] = &l.followers[i]
		for _, name := range f.upstream {
			if _, known := l.places[name]; known {
				continue
			}
			hint := ""
			if len(l.mistakes) < mostHints {
				hint = suggest.Hint(name, slices.Sorted(maps.Keys(l.places)))
			}
			f.place.fail("after: there is no job %q%s", name, hint)
		}
	}

	var path []string
	onPath, cleared := map[string]bool{}, map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		f := byName[name]
		if f == nil || cleared[name] {
			return
		}
		if onPath[name] {
			cycle := path[slices.Index(path, name):]
			f.place.fail("after: this is a cycle, which would run for ever: %s after %s", strings.Join(cycle[:min(len(cycle), 20)], " after "), name)
			return
		}
		onPath[name], path = true, append(path, name)
		for _, upstream := range f.upstream {
			visit(upstream)
		}
		cleared[name], path = true, path[:len(path)-1]
	}
	for _, f := range l.followers {
		visit(f.name)
	}
}
