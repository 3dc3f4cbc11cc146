package textfile

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file once its aliases are expanded.
const (
	mostValues = 10_000_000
	mostText   = 256 << 20
)

// YAML parses the documents of a file that have any content. It goes on past
// schedules that lack their quotes, so it may return both documents and mistakes.
func YAML(name, text string) (documents []*yaml.Node, mistakes []Remark) {
	documents, err := parse(text)
	if err != nil {
		if text, mistakes = quoteSchedules(name, text); len(mistakes) > 0 {
			documents, err = parse(text)
		}
	}
	if err != nil {
		return nil, append(mistakes, explain(name, text, err))
	}
	sizes, anyNoBreak := sizer{}, strings.Contains(text, "\u00a0")
	for _, document := range documents {
		if sizes.of(document).tooLarge() {
			return nil, append(mistakes, Remark{name, document.Line,
				"the aliases expand past the limit of 10 million values or 256 MiB, or one refers to itself"})
		}
		if anyNoBreak {
			mistakes = append(mistakes, pastedSpaces(name, document)...)
		}
	}
	return documents, mistakes
}

const pastedSpace = "this has a no-break space, as text copied from a web page does: type an ordinary space"

var noBreakAfterKey = regexp.MustCompile(`^[ -]*(\x{a0}|[\w.-]+:\x{a0})`)

// pastedSpaces finds keys and indentation that a no-break space has turned into text.
func pastedSpaces(name string, node *yaml.Node) (mistakes []Remark) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 && noBreakAfterKey.MatchString(node.Value) {
		return []Remark{{name, node.Line, pastedSpace}}
	}
	for _, child := range node.Content {
		mistakes = append(mistakes, pastedSpaces(name, child)...)
	}
	return mistakes
}

func parse(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
}

const needsQuotes = "put the schedule in quotes: YAML gives a leading * or @ a meaning of its own"

var (
	bareSchedule = regexp.MustCompile(`^(\s*(?:-|schedule:)\s+)((?:\*[ \t/,]|@[A-Za-z])[^"\\]*?)(\s+#.*)?$`)
	bareInFlow   = regexp.MustCompile(`(schedule:|[\[,])\s*(\*[ /,]|@[A-Za-z])`)
	libraryError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func quoteSchedules(name, text string) (quoted string, mistakes []Remark) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if match := bareSchedule.FindStringSubmatch(line); match != nil {
			lines[i] = match[1] + `"` + match[2] + `"`
			mistakes = append(mistakes, Remark{name, i + 1, needsQuotes})
		}
	}
	return strings.Join(lines, "\n"), mistakes
}

// explain puts the YAML library's error in the writer's terms where it can.
func explain(name, text string, err error) Remark {
	match := libraryError.FindStringSubmatch(err.Error())
	if match == nil {
		return Remark{name, 1, err.Error()}
	}
	lines := strings.Split(text, "\n")
	number, _ := strconv.Atoi(match[1]) // the library leaves out line 1
	number, problem := min(max(number, 1), len(lines)), match[2]
	if alias := unknownAlias.FindStringSubmatch(problem); alias != nil {
		before, _, _ := strings.Cut(text, "*"+alias[1])
		return Remark{name, strings.Count(before, "\n") + 1, "this alias has no anchor above it; if it is meant as text, put it in quotes"}
	}
	// The library often names the line before the one at fault.
	for at := number; at <= min(number+1, len(lines)); at++ {
		line := lines[at-1]
		switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
		case strings.Contains(indent, "\t"):
			return Remark{name, at, "the line is indented with a tab: YAML takes only spaces"}
		case noBreakAfterKey.MatchString(line):
			return Remark{name, at, pastedSpace}
		case strings.HasPrefix(line, "```"):
			return Remark{name, at, "this is a Markdown code fence, not YAML: remove the line"}
		case bareInFlow.MatchString(line):
			return Remark{name, at, needsQuotes}
		}
	}
	if number > 1 && noBreakAfterKey.MatchString(lines[number-2]) { // its text runs on into the next line
		return Remark{name, number - 1, pastedSpace}
	}
	if strings.HasPrefix(problem, "mapping values are not allowed") {
		return Remark{name, number, "a colon and a space start a key here: check the indentation, or put the value in quotes"}
	}
	return Remark{name, number, "this is not valid YAML (" + problem + "): check the indentation, quotes and brackets from here on"}
}

type size struct{ values, text int }

func (s size) tooLarge() bool { return s.values > mostValues || s.text > mostText }

// sizer measures what aliases would expand to, visiting each node once.
type sizer map[*yaml.Node]size

func (known sizer) of(node *yaml.Node) size {
	if node.Kind == yaml.AliasNode {
		if measured, done := known[node.Alias]; done {
			return measured
		}
		return size{values: mostValues + 1} // it is inside its own anchor
	}
	total := size{1, len(node.Value)}
	for _, child := range node.Content {
		part := known.of(child)
		if total = (size{total.values + part.values, total.text + part.text}); total.tooLarge() {
			break
		}
	}
	if node.Anchor != "" {
		known[node] = total
	}
	return total
}
