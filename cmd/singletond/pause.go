package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/singletond/singletond/internal/moment"
	"github.com/singletond/singletond/internal/store"
)

func pauseCommand() *cobra.Command {
	var reason, until string
	command := &cobra.Command{
		Use:     "pause JOB",
		Short:   "Start no more runs of a job",
		Long:    "Start no more runs of a job, on any replica. Its ticks are recorded as paused. A run in progress goes on: cancel stops that.",
		Example: `  singletond pause invoices --reason "ERP upgrade" --until 2h`,
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeJob,
		RunE: withDatabase(func(ctx context.Context, database *store.Store, args []string) error {
			end, err := parseTime("until", until, moment.Future)
			if err == nil {
				err = database.Pause(ctx, actor(), args[0], reason, end)
			}
			if err == nil && end.IsZero() {
				fmt.Printf("Paused %s until it is resumed\n", args[0])
			} else if err == nil {
				fmt.Printf("Paused %s until %s\n", args[0], local(end))
			}
			return err
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "shown in status, why and the audit trail")
	command.Flags().StringVar(&until, "until", "", "resume by itself at this time, or after this long")
	return command
}

func resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume JOB",
		Short:   "End a pause",
		Long:    "End a pause, or the hold after a lost run. Ticks that fell inside it do not run.",
		Example: "  singletond resume invoices",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeJob,
		RunE: withDatabase(func(ctx context.Context, database *store.Store, args []string) error {
			wasPaused, err := database.Resume(ctx, actor(), args[0])
			if wasPaused {
				fmt.Println("Resumed", args[0])
			} else if err == nil {
				fmt.Println(args[0], "was not paused")
			}
			return err
		}),
	}
}
