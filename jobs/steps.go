package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/singletond/singletond/internal/runscope"
)

// Steps is work done in order under one lease. A retry resumes at the step that
// failed.
type Steps []Work

// Do does the steps that this run has not done yet.
func (s Steps) Do(ctx context.Context, run Run) error {
	for scope := runscope.From(ctx); scope.NextStep < len(s); scope.NextStep++ {
		step := s[scope.NextStep]
		if _, nested := step.(Steps); nested {
			return errors.New("a step cannot have steps of its own")
		}
		scope.ExitCode = nil
		err := context.Cause(ctx)
		if err == nil {
			err = step.Do(ctx, run)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", scope.NextStep+1, err)
		}
	}
	return nil
}
