package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

type samples []float64

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (s samples) quantile(share float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(s))[int(math.Round(share*float64(len(s)-1)))]
}

func (s samples) median() float64 { return s.quantile(0.5) }

// table gathers a measure's samples over its rounds.
type table struct {
	title, unit string
	rows        []*row
}

type row struct {
	name string
	samples
	counted          bool
	duplicated, lost int
}

func rowOf[Name ~string](t *table, name Name) *row {
	for _, r := range t.rows {
		if r.name == string(name) {
			return r
		}
	}
	t.rows = append(t.rows, &row{name: string(name)})
	return t.rows[len(t.rows)-1]
}

func (r *row) add(values ...float64) *row {
	r.samples = append(r.samples, values...)
	return r
}

func (r *row) count(o outcome) {
	r.counted, r.duplicated, r.lost = true, r.duplicated+o.duplicated, r.lost+o.lost
}

func (t *table) print() {
	fmt.Printf("\n%s (%s)\n", t.title, t.unit)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(out, "\tmedian\tleast\t95%\tmost\tsamples\tduplicated\tlost\t")
	for _, r := range t.rows {
		ticks := "-\t-"
		if r.counted {
			ticks = fmt.Sprintf("%d\t%d", r.duplicated, r.lost)
		}
		_, _ = fmt.Fprintf(out, "%s\t%.2f\t%.2f\t%.2f\t%.2f\t%d\t%s\t\n",
			r.name, r.median(), r.quantile(0), r.quantile(0.95), r.quantile(1), len(r.samples), ticks)
	}
	_ = out.Flush()
}

// atMost prints a figure beside its target. It says nothing if a peer was left out.
func atMost(target float64, what string, figure float64) {
	if math.IsNaN(figure) {
		return
	}
	verdict := "met"
	if figure > target {
		verdict = "MISSED"
	}
	fmt.Printf("  %s: %.2f (target: at most %.2f, %s)\n", what, figure, target, verdict)
}
