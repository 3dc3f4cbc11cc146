package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/singletond/singletond/internal/store/postgres"
	"github.com/singletond/singletond/jobs"
)

var workKeys = keys[*workSpec]{
	"command": func(w *workSpec, v value) { w.Command = readCommand(v) },
	"shell":   func(w *workSpec, v value) { w.Shell = v.text() },
	"dir":     func(w *workSpec, v value) { w.Dir = v.text(); w.folder = v.file.beside(w.Dir) },
	"stdin":   func(w *workSpec, v value) { w.Stdin = v.verbatim() },
	"user":    func(w *workSpec, v value) { w.User = v.text() },
	"env": func(w *workSpec, v value) {
		inherited := w.Env
		w.Env = namedValues{}
		maps.Copy(w.Env, inherited)
		for _, entry := range v.entries() {
			if entry.key == "" || strings.Contains(entry.key, "=") {
				entry.fail("%q cannot name a variable: write NAME: value", entry.key)
			}
			w.Env[entry.key] = entry.fill(entry.verbatim())
		}
	},
	"http":        func(w *workSpec, v value) { w.HTTP = readHTTP(v) },
	"sql":         func(w *workSpec, v value) { w.SQL = v.text() },
	"database":    func(w *workSpec, v value) { w.Database = address(v.address(checkPostgresURL)) },
	"transaction": func(w *workSpec, v value) { w.Transaction = new(v.boolean()) },
}

// belongsTo says which kind of work each of the other keys is for.
var belongsTo = map[string]string{
	"shell": "command", "dir": "command", "env": "command", "stdin": "command", "user": "command",
	"database": "sql", "transaction": "sql",
}

// Linux passes no longer argument or variable to a program.
const longestArgument = 128<<10 - 1

func readCommand(v value) *commandSpec {
	if v.node.Kind != yaml.SequenceNode {
		if remark := v.node.LineComment; v.node.Style == 0 && len(remark) > 1 && remark[1] != ' ' {
			v.warn("YAML reads %q as a comment: if it is part of the command, put the command in quotes", remark)
		}
		if len(v.node.Value) > longestArgument {
			v.fail("the command is over the system's limit of 128 KiB: put it in a script")
		}
		return &commandSpec{line: v.text()}
	}
	c := &commandSpec{args: []string{}}
	for _, item := range v.items() {
		c.args = append(c.args, item.verbatim())
	}
	if len(c.args) == 0 || c.args[0] == "" {
		v.fail("the command's list must start with a program")
	}
	return c
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

var httpKeys = keys[*httpSpec]{
	"url":  func(h *httpSpec, v value) { h.URL = address(v.address(checkWebURL)) },
	"body": func(h *httpSpec, v value) { h.Body = v.verbatim() },
	"method": func(h *httpSpec, v value) {
		h.Method = strings.ToUpper(v.oneOf("get", "head", "post", "put", "patch", "delete", "options"))
	},
	"headers": func(h *httpSpec, v value) {
		h.Headers = namedValues{}
		for _, entry := range v.entries() {
			t := entry.fill(entry.verbatim())
			if t.filled = strings.TrimSpace(t.filled); !headerName.MatchString(entry.key) || strings.ContainsAny(t.filled, "\r\n") {
				entry.fail("the header %q needs a name with no spaces or colon, and a value on one line", entry.key)
			}
			t.secret = t.secret || !strings.EqualFold(entry.key, "Content-Type") && !strings.EqualFold(entry.key, "Accept")
			h.Headers[entry.key] = t
		}
	},
}

func readHTTP(v value) *httpSpec {
	h := &httpSpec{}
	if v.node.Kind == yaml.ScalarNode {
		httpKeys["url"](h, v)
	} else if !httpKeys.read(h, v)["url"].present() {
		v.fail("http needs a `url`")
	}
	return h
}

func checkWebURL(address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("this must be an http:// or https:// URL")
	}
	return nil
}

// kindOf returns the one key among kinds that was found.
func kindOf(owner value, found map[string]value, kinds ...string) (kind string) {
	for _, candidate := range kinds {
		if found[candidate].present() && kind != "" {
			found[candidate].fail("%s and %s cannot go together: to do both, list them under `steps`", kind, candidate)
		} else if found[candidate].present() {
			kind = candidate
		}
	}
	if kind == "" && owner.node.Kind == yaml.MappingNode || owner.null() {
		owner.fail("%s has nothing to do: give it one of %s", owner.key, strings.Join(kinds, ", "))
	}
	for key, needs := range belongsTo {
		if found[key].present() && kind != needs && kind != "steps" && kind != "" {
			found[key].fail("%s is for `%s`, and has no effect on `%s`", key, needs, kind)
		}
	}
	return kind
}

// build also drops the inherited keys that are for other kinds of work.
func (w *workSpec) build(kind string, found map[string]value) jobs.Work {
	switch kind {
	case "command":
		w.Database, w.Transaction = address{}, nil
		return jobs.Command{
			Line: w.Command.line, Args: w.Command.args, Shell: w.Shell, Dir: w.folder, Env: w.Env.filled(), Stdin: w.Stdin, User: w.User,
		}
	case "http":
		*w = workSpec{HTTP: w.HTTP}
		return jobs.HTTP{URL: w.HTTP.URL.filled, Method: w.HTTP.Method, Headers: w.HTTP.Headers.filled(), Body: w.HTTP.Body}
	case "sql":
		*w = workSpec{SQL: w.SQL, Database: w.Database, Transaction: cmp.Or(w.Transaction, new(true))}
		v := found["sql"]
		if w.SQL != "" {
			v.check(postgres.CheckScript(w.SQL, !*w.Transaction))
		}
		if w.Database.written == "" {
			v.file.needPostgres(v, "sql")
		}
		return jobs.SQL{Statements: w.SQL, Database: w.Database.filled, NoTransaction: !*w.Transaction}
	default:
		return nil
	}
}

// buildSteps gives each step the job's own env, dir and so on, to start from.
func (s *Spec) buildSteps(v value) jobs.Work {
	var steps jobs.Steps
	for _, item := range v.items() {
		item.key = "the step"
		step := s.workSpec
		found := workKeys.read(&step, item)
		steps = append(steps, step.build(kindOf(item, found, "command", "http", "sql"), found))
		s.Steps = append(s.Steps, step)
	}
	if s.workSpec = (workSpec{}); len(steps) == 0 {
		v.fail("steps is empty: list at least one")
	}
	return steps
}
