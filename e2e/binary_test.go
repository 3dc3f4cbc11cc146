package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/singletond/singletond/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var plainBinary, raceBinary testenv.Shared[string]

// binary is the product as it is released.
func binary(t *testing.T) string {
	t.Helper()
	return plainBinary.Get(t, func(t testenv.T) string { return build(t) })
}

// binaryWithRaceDetector prints "DATA RACE" if it finds one.
func binaryWithRaceDetector(t *testing.T) string {
	t.Helper()
	return raceBinary.Get(t, func(t testenv.T) string { return build(t, "-race") })
}

func build(t testenv.T, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "singletond")
	cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", path}, flags...), "../cmd/singletond")...)
	if cmd.Env = append(os.Environ(), "CGO_ENABLED=0"); len(flags) > 0 && flags[0] == "-race" {
		cmd.Env = nil
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return path
}

// patch is new contents for some of the project's files, by their paths in it.
type patch map[string]string

// replace fails if the text is not there, so that a patch cannot go stale unseen.
func (p patch) replace(t *testing.T, file, old, replacement string) patch {
	t.Helper()
	if _, begun := p[file]; !begun {
		p[file] = testenv.ReadFile(t, filepath.Join("..", file))
	}
	if !strings.Contains(p[file], old) {
		t.Fatalf("%s no longer has %q", file, old)
	}
	p[file] = strings.ReplaceAll(p[file], old, replacement)
	return p
}

// build makes the patched product. The files on disk stay as they are.
func (p patch) build(t *testing.T) string {
	t.Helper()
	dir, replaced := t.TempDir(), map[string]string{}
	for file, content := range p {
		original, err := filepath.Abs(filepath.Join("..", file))
		testenv.Must(t, err)
		replaced[original] = testenv.WriteFile(t, dir, file, content)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	testenv.Must(t, err)
	return build(t, "-overlay", testenv.WriteFile(t, dir, "overlay.json", string(overlay)))
}
