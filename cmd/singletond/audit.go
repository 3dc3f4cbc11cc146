package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/singletond/singletond/internal/store"
)

func auditCommand() *cobra.Command {
	var (
		limit  uint16
		asJSON bool
	)
	command := &cobra.Command{
		Use:     "audit [JOB]",
		Short:   "List what people have done, newest first",
		Example: "  singletond audit invoices",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeJob,
		RunE: withDatabase(func(ctx context.Context, database *store.Store, args []string) error {
			actions, err := database.Audit(ctx, strings.Join(args, ""), int(limit))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(actions)
			}
			t := newTable("WHEN", "WHO", "ACTION", "JOB", "DETAIL")
			for _, a := range actions {
				t.row(local(a.At), a.Actor, string(a.Action), a.Job, a.Detail)
			}
			return t.Flush()
		}),
	}
	command.Flags().Uint16Var(&limit, "limit", 100, "at most this many rows; 0 is all")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
