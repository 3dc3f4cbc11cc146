// Package importer turns crontabs and Kubernetes CronJobs into singletond's YAML.
// A crontab that is run unchanged goes through the same translation, so running
// and importing it cannot differ in meaning.
package importer

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/singletond/singletond/internal/textfile"
)

// Result is a translated file.
type Result struct {
	Jobs []Job
	// Skipped has the lines that could not be carried over, and Warnings those
	// whose meaning changes.
	Skipped, Warnings []textfile.Remark
	// Footer has the comments that come after the last job.
	Footer []string
}

// Job is a job's keys, and the place it came from.
type Job struct {
	Name string
	File string
	Line int
	// Comments go above the job.
	Comments []string
	Keys     *yaml.Node
}

func (r *Result) skip(file string, line int, format string, args ...any) {
	r.Skipped = append(r.Skipped, textfile.Remark{File: file, Line: line, Text: fmt.Sprintf(format, args...)})
}

func (r *Result) warn(file string, line int, format string, args ...any) {
	r.Warnings = append(r.Warnings, textfile.Remark{File: file, Line: line, Text: fmt.Sprintf(format, args...)})
}

// Write prints the jobs as a job file. A timezone, if given, is the file's setting.
func (r *Result) Write(to io.Writer, timezone string) error {
	all := mapping{}
	for _, job := range r.Jobs {
		all.put(job.Name, job.Keys)
		all[len(all)-2].HeadComment = comment(job.Comments)
	}
	var file mapping
	file.text("timezone", timezone)
	file.put("jobs", all.node())
	encoder := yaml.NewEncoder(to)
	encoder.SetIndent(2)
	document := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{file.node()}, FootComment: comment(r.Footer)}
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return encoder.Close()
}

// unprintable matches what would end a YAML comment, or may not be in one.
var unprintable = regexp.MustCompile(`[^\pL\pM\pN\pP\pS \t]`)

func comment(lines []string) string {
	marked := make([]string, len(lines))
	for i, line := range lines {
		marked[i] = strings.TrimSpace("# " + unprintable.ReplaceAllString(line, " "))
	}
	return strings.Join(marked, "\n")
}

// mapping is keys and values in turn.
type mapping []*yaml.Node

func (m *mapping) put(key string, value *yaml.Node) { *m = append(*m, text(key), value) }

// text leaves out an empty value.
func (m *mapping) text(key, value string) {
	if value != "" {
		m.put(key, text(value))
	}
}

// plain adds a number or a truth value.
func (m *mapping) plain(key, value string) {
	m.put(key, &yaml.Node{Kind: yaml.ScalarNode, Value: value})
}

func (m *mapping) node() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: *m} }

var (
	word   = regexp.MustCompile(`^[A-Za-z/][\w./-]*( [\w./=-]+)*$|^\d+[smhd]$`)
	script = regexp.MustCompile(`^[!-~][ -~]*\n([ -~]*\n)*$`)
)

// text is quoted unless it plainly needs no quotes.
func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	switch {
	case word.MatchString(value):
	case script.MatchString(value) && !strings.HasSuffix(value, "\n\n"):
		node.Style = yaml.LiteralStyle
	case strings.ContainsAny(value, `"\`) && !strings.Contains(value, "'") && !unprintable.MatchString(value):
		node.Style = yaml.SingleQuotedStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func list(values ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		node.Content = append(node.Content, text(value))
	}
	if !strings.Contains(strings.Join(values, ""), "\n") {
		node.Style = yaml.FlowStyle
	}
	return node
}

// variables is an environment in the order in which its names were first set.
type variables struct {
	names  []string
	values map[string]string
}

func (v *variables) set(name, value string) {
	if v.values == nil {
		v.values = map[string]string{}
	}
	if _, known := v.values[name]; !known {
		v.names = append(v.names, name)
	}
	v.values[name] = value
}

func (v *variables) node() *yaml.Node {
	var env mapping
	for _, name := range v.names {
		env.put(name, text(literal(v.values[name])))
	}
	return env.node()
}

// literal keeps a value from being filled from the environment.
func literal(value string) string { return strings.ReplaceAll(value, "${", "$${") }
