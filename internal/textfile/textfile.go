// Package textfile reads the files that people write, and says where they went wrong.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Largest is the limit on a file's size, in bytes.
const Largest = 32 << 20

// Remark is a mistake or a warning about a place in a file.
type Remark struct {
	File string
	// Line counts from 1, and is 0 for the file as a whole.
	Line int
	Text string
}

func (r Remark) Error() string {
	if r.Line == 0 {
		return r.File + ": " + r.Text
	}
	return fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Text)
}

// Read is Decode for a path.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return Decode(path, file)
}

// Decode returns UTF-8 with no byte-order mark, whose lines end in a line feed.
func Decode(name string, from io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), Largest+1))
	if err != nil {
		return "", err
	}
	if len(content) > Largest {
		return "", Remark{name, 0, "the file is over the limit of 32 MiB: split it with `include`"}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	if utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 {
		return text, nil
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			break
		}
	}
	return "", Remark{name, number, "this is not UTF-8 text: save the file with the encoding UTF-8"}
}
