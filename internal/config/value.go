package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/singletond/singletond/internal/duration"
	"github.com/singletond/singletond/internal/suggest"
	"github.com/singletond/singletond/internal/textfile"
)

// value is a piece of YAML. Its methods note a mistake and go on with a zero result.
type value struct {
	node *yaml.Node
	file *file
	// key is the key that it stands under, and line is that key's.
	key  string
	line int
}

func (v value) present() bool { return v.node != nil }

func (v value) null() bool { return v.node.ShortTag() == "!!null" }

func (v value) child(node *yaml.Node, key string, line int) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node, v.file, key, line}
}

func (v value) remark(format string, args ...any) textfile.Remark {
	return textfile.Remark{File: v.file.name, Line: v.line, Text: fmt.Sprintf(format, args...)}
}

func (v value) fail(format string, args ...any) {
	v.file.mistakes = append(v.file.mistakes, v.remark(format, args...))
}

func (v value) warn(format string, args ...any) {
	v.file.Warnings = append(v.file.Warnings, v.remark(format, args...))
}

// check reports whether err is nil.
func (v value) check(err error) bool {
	if err != nil {
		v.fail("%s: %v", v.key, err)
	}
	return err == nil
}

// verbatim is a single value exactly as typed. It may be empty.
func (v value) verbatim() string {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.fail("%s takes a single value: if this is meant as text, put it in quotes", v.key)
	case !strings.HasPrefix(v.node.ShortTag(), "!!"):
		v.fail("%s: YAML reads a leading ! as a tag: put the value in quotes", v.key)
	case strings.Contains(v.node.Value, "\x00"):
		v.fail("%s has a NUL character in it", v.key)
	}
	return v.node.Value
}

func (v value) text() string {
	text := v.verbatim()
	if v.node.Kind == yaml.ScalarNode && (v.null() || strings.TrimSpace(text) == "") {
		v.fail("%s has no value: give it one, or remove the line", v.key)
		return ""
	}
	return text
}

// items takes a list, or one item without the list around it.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(node, v.key, max(node.Line, v.line))
	}
	return items
}

func (v value) texts() (texts []string) {
	for _, item := range v.items() {
		if text := item.text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (v value) oneOf(choices ...string) string {
	text := strings.ToLower(v.text())
	if text != "" && !slices.Contains(choices, text) {
		v.fail("%s cannot be %q: use one of %s%s", v.key, v.node.Value, strings.Join(choices, ", "), suggest.Hint(text, choices))
		return ""
	}
	return text
}

func (v value) boolean() bool {
	switch text := v.text(); strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		v.fail("%s is true or false, not %q", v.key, text)
	}
	return false
}

func parseCount(text string, least, most int) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < least || count > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return count, nil
}

func parseLength(text string, least time.Duration) (time.Duration, error) {
	length, err := duration.Parse(text)
	if err == nil && length < least {
		return 0, fmt.Errorf("%s is too short: the least is %s", text, duration.Format(least))
	}
	return length, err
}

// parsed reads a value with a function that knows nothing of files.
func parsed[T any](v value, parse func(string) (T, error)) (result T) {
	if text := v.text(); text != "" {
		var err error
		result, err = parse(text)
		v.check(err)
	}
	return result
}

// entries lists a mapping's values, its own first and then those merged in with <<.
func (v value) entries() (entries []value) {
	if v.node.Kind != yaml.MappingNode {
		if !v.null() {
			v.fail("%s takes `key: value` lines, indented under it", v.key)
		}
		return nil
	}
	var merged []value
	lines := make(map[string]int, len(v.node.Content)/2)
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child(pair[0], "a key", pair[0].Line)
		entry := v.child(pair[1], key.verbatim(), key.line)
		if key.node.ShortTag() == "!!merge" {
			merged = append(merged, entry.items()...)
		} else if first, repeated := lines[entry.key]; repeated {
			entry.fail("%q is already on line %d: keep one of the two", entry.key, first)
		} else {
			lines[entry.key], entries = entry.line, append(entries, entry)
		}
	}
	for _, other := range merged {
		for _, entry := range other.entries() {
			if _, overridden := lines[entry.key]; !overridden {
				lines[entry.key], entries = entry.line, append(entries, entry)
			}
		}
	}
	return entries
}

// keys is what to do with each key that a mapping may have.
type keys[T any] map[string]func(T, value)

// read refuses other keys, and returns where each was found.
func (known keys[T]) read(into T, v value) map[string]value {
	found := map[string]value{}
	for _, entry := range v.entries() {
		if take, ok := known[entry.key]; ok {
			found[entry.key] = entry
			take(into, entry)
		} else {
			entry.unknown(slices.Sorted(maps.Keys(known)))
		}
	}
	return found
}

func (v value) unknown(known []string) {
	hint := suggest.Hint(v.key, known)
	if hint == "" {
		hint = "; the keys here are " + strings.Join(known, ", ")
	}
	v.fail("unknown key %q%s", v.key, hint)
}

var placeholder = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// template is text in which ${NAME} is filled from the environment.
type template struct {
	written, filled string
	// complete is false if a name was not set, and secret is true if any was.
	complete, secret bool
}

func (v value) fill(written string) template {
	t := template{written: written, complete: true}
	t.filled = placeholder.ReplaceAllStringFunc(written, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			v.fail("%s: write a variable as ${NAME}, with nothing else in the braces, or $${ for the characters themselves", v.key)
			t.complete = false
			return ""
		}
		name := match[2 : len(match)-1]
		text, set := os.LookupEnv(name)
		if t.secret, t.complete = true, t.complete && set; !set && v.file.purpose != ForSchedules {
			v.fail("%s: the environment variable %s is not set; write $${ if no variable is meant", v.key, name)
		}
		return text
	})
	return t
}

// address is a template that a function checks without quoting it.
func (v value) address(check func(string) error) template {
	t := v.fill(v.text())
	if t.complete && t.written != "" {
		v.check(check(t.filled))
	}
	return t
}
