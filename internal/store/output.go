package store

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Of a run's output, the database keeps this many bytes from each end.
const (
	OutputHead = 64 << 10
	OutputTail = 64 << 10
)

// Chunk is a piece of a run's output, standard output and error together.
type Chunk struct {
	RunID int64
	// Position is the offset of Data in all that the run printed. A chunk that
	// starts past the end of the one before shows how much was left out.
	Position int64
	Data     []byte
}

// End is the position after the chunk.
func (c Chunk) End() int64 { return c.Position + int64(len(c.Data)) }

// SaveOutput stores chunks and drops those that have left their run's tail. A
// chunk sent again may have grown. None may lie across the end of the head, or be
// in the list twice.
func (s *Store) SaveOutput(ctx context.Context, chunks []Chunk) error {
	var statements []Statement
	for batch := range slices.Chunk(chunks, chunksPerInsert) {
		statements = append(statements, insertOutput(batch))
	}
	for _, c := range chunks {
		if tail := c.End() - OutputTail; tail > OutputHead {
			statements = append(statements, SQL(`
				DELETE FROM singletond.output WHERE run_id = $1 AND position >= $2 AND position < $3
				AND position + length(data) <= $3`, c.RunID, OutputHead, tail))
		}
	}
	_, err := s.write(ctx, "", statements...)
	return err
}

const chunksPerInsert = 16

func insertOutput(chunks []Chunk) Statement {
	var rows []string
	var args []any
	for _, c := range chunks {
		rows = append(rows, fmt.Sprintf("($%d, $%d, $%d, clock_timestamp())", len(args)+1, len(args)+2, len(args)+3))
		args = append(args, c.RunID, c.Position, c.Data)
	}
	return SQL(`INSERT INTO singletond.output (run_id, position, data, written_at) VALUES `+strings.Join(rows, ", ")+`
		ON CONFLICT (run_id, position) DO UPDATE SET data = excluded.data
		WHERE length(excluded.data) > length(output.data)`, args...)
}

// Output reads what is stored of a run's output from a position on, in order
// and with no byte twice. To follow a run, ask again from the last chunk's End.
func (s *Store) Output(ctx context.Context, runID, from int64) ([]Chunk, error) {
	stored, err := collect(ctx, s, SQL(`
		SELECT position, data FROM singletond.output
		WHERE run_id = $1 AND position + length(data) > $2 ORDER BY position`, runID, from),
		func(row Row, c *Chunk) error { return row.Scan(&c.Position, &c.Data) })
	if err != nil {
		return nil, err
	}
	var chunks []Chunk
	for _, c := range stored {
		if c.End() > from {
			skip := max(from-c.Position, 0)
			chunks = append(chunks, Chunk{RunID: runID, Position: c.Position + skip, Data: c.Data[skip:]})
			from = c.End()
		}
	}
	return chunks, nil
}

// CopyOutput writes a run's output from a position on, marking what was left out,
// and returns the position to go on from.
func (s *Store) CopyOutput(ctx context.Context, to io.Writer, runID, from int64) (int64, error) {
	chunks, err := s.Output(ctx, runID, from)
	if err != nil {
		return from, err
	}
	for _, c := range chunks {
		gap := ""
		if c.Position > from {
			gap = fmt.Sprintf("\n[%d bytes left out]\n", c.Position-from)
		}
		if _, err := fmt.Fprintf(to, "%s%s", gap, c.Data); err != nil {
			return from, err
		}
		from = c.End()
	}
	return from, nil
}
