package metrics

import (
	"bufio"
	"strconv"
	"strings"
)

// exposition writes series as they come. The client library would hold them all
// first, which for 10,000 jobs takes over 100 MB a scrape.
type exposition struct {
	out *bufio.Writer
	// name is the current metric's, and heading is yet to be written above it.
	name, heading string
}

func (e *exposition) begin(name, kind, help string) {
	e.name, e.heading = name, "# HELP "+name+" "+help+"\n# TYPE "+name+" "+kind+"\n"
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

type label struct{ name, value string }

func (e *exposition) series(value float64, labels ...label) {
	line := append(append(e.out.AvailableBuffer(), e.heading...), e.name...)
	e.heading = ""
	opening := byte('{')
	for _, l := range labels {
		line = append(append(append(line, opening), l.name...), `="`...)
		line, opening = append(append(line, escapeLabel(l.value)...), '"'), ','
	}
	if len(labels) > 0 {
		line = append(line, '}')
	}
	_, _ = e.out.Write(append(strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64), '\n')) // fails only if the client has gone
}
