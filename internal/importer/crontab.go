package importer

import (
	"errors"
	"fmt"
	"net/mail"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/singletond/singletond/internal/schedule"
	"github.com/singletond/singletond/internal/textfile"
)

// mostVariables keeps a file's cost in step with its size, since each job gets a
// copy of all the variables above it.
const mostVariables = 2_000_000

var (
	assignment = regexp.MustCompile(`^(?:"([^"=]+)"|'([^'=]+)'|([^\s="']+))\s*=\s*(.*?)\s*$`)
	pinnedName = regexp.MustCompile(`^name:\s*([\w.-]{1,100})$`)
	// As under cron, which leaves a package manager's spare copies alone.
	cronFileName = regexp.MustCompile(`^[\w-]+$`)
)

// Crontab translates a crontab. A system one has a user column.
func Crontab(name, content string, system bool) *Result {
	r := &crontabReader{Result: &Result{}, system: system, names: map[string]int{}}
	r.read(name, content)
	return r.Result
}

// CrontabAt translates a file, or all the files of a cron.d folder.
func CrontabAt(path string, system bool) (*Result, error) {
	files, err := os.ReadDir(path)
	if err != nil {
		content, err := textfile.Read(path)
		return Crontab(path, content, system), err
	}
	r := &crontabReader{Result: &Result{}, system: true, names: map[string]int{}}
	for _, file := range files {
		name := filepath.Join(path, file.Name())
		if cronFileName.MatchString(file.Name()) && !file.IsDir() {
			content, err := textfile.Read(name)
			if err != nil {
				return nil, err
			}
			r.read(name, content)
		} else if !strings.HasPrefix(file.Name(), ".") {
			r.warn(name, 0, "left out, as cron does: it reads only files named with letters, digits, - and _")
		}
	}
	return r.Result, nil
}

type crontabReader struct {
	*Result
	system bool
	names  map[string]int
	copied int

	file string
	line int
	env  variables
	// unused has the lines that set a variable since the last job.
	unused []int
	// above is the comment that touches the next line, and loose the earlier ones.
	above, loose []string
}

func (r *crontabReader) read(file, content string) {
	r.file, r.line, r.env, r.unused = file, 0, variables{}, nil
	for line := range strings.Lines(content) {
		r.line++
		line = strings.TrimLeft(strings.TrimSuffix(line, "\n"), " \t")
		if remark, ok := strings.CutPrefix(line, "#"); ok {
			r.above = append(r.above, strings.TrimSpace(remark))
			continue
		}
		if err := r.readLine(line); err != nil {
			r.skip(file, r.line, "%v", err)
			r.above = append(r.above, "NOT IMPORTED: "+line)
		}
		if r.loose, r.above = append(r.loose, r.above...), nil; r.copied > mostVariables {
			r.skip(file, r.line, "the rest is not read: the jobs' variables add up past the limit of 2 million")
			return
		}
	}
	r.loose, r.above = append(r.loose, r.above...), nil
	r.Footer = r.loose
	for _, line := range r.unused {
		r.warn(file, line, "no job comes after this variable, so it has no effect")
	}
}

func (r *crontabReader) readLine(line string) error {
	if strings.TrimSpace(line) == "" {
		return nil
	}
	if strings.ContainsAny(line[:1], "0123456789*@-") {
		return r.readJob(line)
	}
	match := assignment.FindStringSubmatch(line)
	if match == nil {
		return errors.New("this is neither a job nor NAME=value; a comment starts with #")
	}
	name, value := match[1]+match[2]+match[3], match[4]
	if last := len(value) - 1; last > 0 && (value[0] == '"' || value[0] == '\'') && value[last] == value[0] {
		value = value[1:last]
	}
	if name == "RANDOM_DELAY" {
		r.warn(r.file, r.line, "RANDOM_DELAY is not applied: jobs start on time")
	}
	r.env.set(name, value)
	r.unused = append(r.unused, r.line)
	return nil
}

func (r *crontabReader) readJob(line string) error {
	e, err := parseEntry(line, r.system)
	if err != nil {
		return err
	}
	zone := r.env.values["CRON_TZ"]
	if _, err := schedule.Compile(schedule.Spec{Expressions: []string{e.schedule}, Timezone: zone}); err != nil {
		return err
	}
	job := Job{Name: e.name(zone), File: r.file, Line: r.line, Comments: r.loose}
	var description []string
	for _, remark := range r.above {
		if match := pinnedName.FindStringSubmatch(remark); match != nil {
			job.Name = match[1]
		} else {
			description = append(description, remark)
		}
	}
	if r.names[job.Name]++; r.names[job.Name] > 1 {
		r.warn(r.file, r.line, "this repeats an earlier job, %s; as under cron, both run", job.Name)
		job.Name = fmt.Sprintf("%s-%d", job.Name, r.names[job.Name])
	}
	job.Keys = r.keys(e, strings.TrimSpace(strings.Join(description, "\n")))
	r.Jobs, r.above, r.loose, r.unused = append(r.Jobs, job), nil, nil, nil
	for _, caution := range e.cautions(r.env.values["HOME"] != "") {
		r.warn(r.file, r.line, "%s", caution)
	}
	return nil
}

func (r *crontabReader) keys(e entry, description string) *yaml.Node {
	env := r.env.values
	var keys mapping
	keys.text("description", description)
	keys.text("schedule", e.schedule)
	keys.text("timezone", env["CRON_TZ"])
	keys.text("user", e.user)
	keys.text("shell", env["SHELL"])
	keys.text("dir", env["HOME"])
	keys.text("command", e.command)
	keys.text("stdin", e.stdin)
	if r.copied += len(env); len(env) > 0 {
		keys.put("env", r.env.node())
	}
	if rule := r.mailRule(); rule != nil {
		keys.put("notify", &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{rule}})
	}
	return keys.node()
}

func (r *crontabReader) mailRule() *yaml.Node {
	var recipients []string
	for _, address := range strings.FieldsFunc(r.env.values["MAILTO"], func(c rune) bool { return c == ',' || c == ' ' }) {
		if isAddress(address) {
			recipients = append(recipients, address)
		} else {
			r.warn(r.file, r.line, "MAILTO has %q, which is no mail address, so it gets no mail", address)
		}
	}
	if len(recipients) == 0 {
		return nil
	}
	var rule mapping
	rule.put("on", list("output"))
	rule.put("email", list(recipients...))
	if from := r.env.values["MAILFROM"]; isAddress(from) {
		rule.text("from", from)
	}
	return rule.node()
}

// isAddress also allows a local account's name.
func isAddress(address string) bool {
	if !strings.Contains(address, "@") {
		address += "@localhost"
	}
	_, err := mail.ParseAddress(address)
	return err == nil && !strings.HasPrefix(address, "-") && !strings.Contains(address, "${")
}
