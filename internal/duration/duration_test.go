package duration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "15m": "15m", "1h 30m": "1h30m", "4H": "4h", "30d": "30d", "1.5d": "36h", "2d12h": "2d12h", "0s": "0s",
		"30": "needs a unit", "-1s": "not a length", "1d-1h": "not a length", "soon": "not a length", "99999d": "too long",
	} {
		d, err := Parse(text)
		if err == nil && Format(d) != want || err != nil && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %s, %v; want %s", text, Format(d), err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2d12h0.5s")
	f.Fuzz(func(t *testing.T, text string) {
		d, _ := Parse(text)
		if again, err := Parse(Format(d)); d < 0 || again != d || err != nil {
			t.Errorf("%q is %s, which is read back as %s, %v", text, d, again, err)
		}
	})
}

func TestRough(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1500 * time.Microsecond: "2ms", 90400 * time.Millisecond: "1m30s", 4*time.Hour + 191*time.Second: "4h3m", 73 * time.Hour: "3d",
	} {
		if got := Rough(d); got != want {
			t.Errorf("%s is roughly %s, want %s", d, got, want)
		}
	}
}
