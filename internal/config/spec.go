package config

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/singletond/singletond/internal/duration"
	"github.com/singletond/singletond/internal/notify"
	"github.com/singletond/singletond/internal/redact"
)

// Spec is a job's keys. As JSON it has no secrets.
type Spec struct {
	Description string    `json:"description,omitempty"`
	Schedule    oneOrMore `json:"schedule,omitempty"`
	Timezone    string    `json:"timezone"`
	Window      string    `json:"window,omitempty"`
	Calendar    string    `json:"calendar,omitempty"`
	workSpec
	Steps []workSpec `json:"steps,omitempty"`

	Timeout    length  `json:"timeout,omitempty"`
	StopGrace  length  `json:"stop_grace"`
	Retries    int     `json:"retries"`
	RetryDelay length  `json:"retry_delay"`
	CatchUp    length  `json:"catch_up"`
	OnLost     string  `json:"on_lost"`
	LeaseTTL   length  `json:"lease_ttl"`
	MutexWait  *length `json:"mutex_wait,omitempty"`

	Mutex    []string     `json:"mutex,omitempty"`
	After    []string     `json:"after,omitempty"`
	Kickoff  *kickoffSpec `json:"kickoff,omitempty"`
	FollowUp bool         `json:"follow_up"`
	Paused   bool         `json:"paused"`
	Notify   []ruleSpec   `json:"notify,omitempty"`
}

// workSpec is the keys that a job and a step share.
type workSpec struct {
	Command *commandSpec `json:"command,omitempty"`
	Shell   string       `json:"shell,omitempty"`
	Dir     string       `json:"dir,omitempty"`
	Env     namedValues  `json:"env,omitempty"`
	Stdin   string       `json:"stdin,omitempty"`
	User    string       `json:"user,omitempty"`

	HTTP *httpSpec `json:"http,omitempty"`

	SQL         string  `json:"sql,omitempty"`
	Database    address `json:"database,omitzero"`
	Transaction *bool   `json:"transaction,omitempty"`
	// folder is Dir, found from the file that gave it.
	folder string
}

type commandSpec struct {
	line string
	args []string
}

type httpSpec struct {
	Method  string      `json:"method,omitempty"`
	URL     address     `json:"url"`
	Headers namedValues `json:"headers,omitempty"`
	Body    string      `json:"body,omitempty"`
}

type kickoffSpec struct {
	URL   address `json:"url"`
	Queue string  `json:"queue"`
}

type ruleSpec struct {
	On      []notify.Occasion `json:"on"`
	Webhook address           `json:"webhook,omitzero"`
	Email   []string          `json:"email,omitempty"`
	From    string            `json:"from,omitempty"`
}

type oneOrMore []string

func (list oneOrMore) MarshalJSON() ([]byte, error) {
	if len(list) == 1 {
		return json.Marshal(list[0])
	}
	return json.Marshal([]string(list))
}

type length time.Duration

func (l length) MarshalText() ([]byte, error) { return []byte(duration.Format(time.Duration(l))), nil }

type address template

func (a address) MarshalText() ([]byte, error) { return []byte(redact.URL(a.filled)), nil }

var (
	secretName  = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth|cookie|signature|webhook`)
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)\S+@`)
)

func maskPasswords(text string) string {
	return urlPassword.ReplaceAllString(text, "${1}"+redact.Mask+"@")
}

func (c *commandSpec) MarshalJSON() ([]byte, error) {
	if c.args == nil {
		return json.Marshal(maskPasswords(c.line))
	}
	masked := make([]string, len(c.args))
	for i, arg := range c.args {
		masked[i] = maskPasswords(arg)
	}
	return json.Marshal(masked)
}

// namedValues are variables or headers.
type namedValues map[string]template

// MarshalJSON hides what came from the environment, and what is named like a secret.
func (values namedValues) MarshalJSON() ([]byte, error) {
	masked := make(map[string]string, len(values))
	for name, t := range values {
		if masked[name] = maskPasswords(t.filled); t.secret || secretName.MatchString(name) {
			masked[name] = redact.Mask
		}
	}
	return json.Marshal(masked)
}

func (values namedValues) filled() map[string]string {
	if len(values) == 0 {
		return nil
	}
	plain := make(map[string]string, len(values))
	for name, t := range values {
		plain[name] = t.filled
	}
	return plain
}
