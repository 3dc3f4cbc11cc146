package sqlite_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/connect"
	"github.com/singletond/singletond/internal/store/storetest"
	"github.com/singletond/singletond/internal/testenv"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) string { return testenv.SQLite(t) })
}

func TestAFileThatIsNoDatabaseIsRefusedAndLeftAlone(t *testing.T) {
	content := strings.Repeat("these are my notes\n", 100)
	path := testenv.WriteFile(t, t.TempDir(), "notes.txt", content)
	_, err := connect.Open(t.Context(), "sqlite:"+path)
	if !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("got %v, want a refusal that names the cause", err)
	}
	if after, _ := os.ReadFile(path); string(after) != content {
		t.Error("the file was changed")
	}
}
