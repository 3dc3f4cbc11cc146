package scheduler

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/singletond/singletond/internal/store"
)

const (
	// A longer line is reported in pieces.
	longestLine = 16 << 10
	// A run may put this much in the log at once, and then so much a second. Each
	// line counts for more than its text, as it does in the log.
	logBurst     = 16 << 20
	logRate      = 1 << 20
	lineOverhead = 100

	// A run's result waits this long for its output, so that whoever sees the run
	// ended can read all of it.
	outputPatience = 250 * time.Millisecond
)

// output takes what a run prints. It reports lines as they come and keeps the two
// ends for the database. A run that prints nothing allocates nothing.
type output struct {
	run            *run
	stdout, stderr stream

	mu        sync.Mutex
	ends      excerpt
	allowance *rate.Limiter
	unlogged  int64
}

type stream struct {
	output *output
	name   string
	line   []byte // begun, but not ended
}

func (o *output) writers() (stdout, stderr io.Writer) {
	o.stdout, o.stderr = stream{output: o, name: "stdout"}, stream{output: o, name: "stderr"}
	return &o.stdout, &o.stderr
}

func (s *stream) Write(data []byte) (int, error) {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.allowance == nil {
		o.allowance = rate.NewLimiter(logRate, logBurst)
	}
	o.ends.write(data)
	o.run.outputs.note(o)

	if cost := len(data) + lineOverhead*bytes.Count(data, []byte("\n")); !o.allowance.AllowN(time.Now(), min(cost, logBurst)) {
		if o.unlogged == 0 {
			o.run.warn("the run prints more than 1 MiB a second, so some of its output is left out of the log")
		}
		o.unlogged += int64(len(data))
		s.endLine()
		return len(data), nil
	}
	for rest := data; len(rest) > 0; {
		piece, _, ended := bytes.Cut(rest[:min(len(rest), longestLine-len(s.line))], []byte("\n"))
		s.line, rest = append(s.line, piece...), rest[len(piece):]
		if ended {
			rest = rest[1:]
		}
		if ended || len(s.line) == longestLine {
			s.endLine()
		}
	}
	return len(data), nil
}

func (s *stream) endLine() {
	if len(s.line) == 0 {
		return
	}
	n := s.output.run
	n.emit(Event{
		Kind: OutputLine, Job: n.job.Name, RunID: n.lease.RunID,
		Stream: s.name, Text: string(bytes.TrimSuffix(s.line, []byte("\r"))),
	})
	s.line = s.line[:0]
}

// endLines reports lines that an attempt left without their ends.
func (o *output) endLines() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stdout.endLine()
	o.stderr.endLine()
}

// close has the rest of the output stored, and waits a moment for that.
func (o *output) close() {
	o.mu.Lock()
	printed, unlogged := o.ends.total > 0, o.unlogged
	o.mu.Unlock()
	if unlogged > 0 {
		o.run.warn(fmt.Sprintf("%d bytes of output were left out of the log", unlogged))
	}
	if printed {
		select {
		case <-o.run.outputs.finish(o):
		case <-time.After(outputPatience):
		}
	}
}

func (o *output) since(position int64) []store.Chunk {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ends.since(o.run.lease.RunID, position)
}

func (o *output) text() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ends.text()
}
