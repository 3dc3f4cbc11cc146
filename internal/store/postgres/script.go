package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
)

// Script is a user's own SQL.
type Script struct {
	URL, Text     string
	NoTransaction bool
	// Settings are bound as parameters, so they are never read as SQL.
	Settings map[string]string
	// IdleLimit ends the transaction of a client that froze or was cut off.
	IdleLimit time.Duration
	// BeforeCommit, if set, is sent in one message with the COMMIT.
	BeforeCommit    string
	Output, Notices io.Writer
}

// rowsShown bounds the rows of one statement that go to the output.
const rowsShown = 1000

// Run returns once the server has stopped working on the script, if it can be reached.
func (s Script) Run(ctx context.Context) error {
	if err := CheckScript(s.Text, s.NoTransaction); err != nil {
		return err
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(ctx, conn)

	if s.NoTransaction {
		// Several statements in one message would be a transaction after all.
		err = s.configure(ctx, conn)
		for _, statement := range splitStatements(s.Text) {
			if err == nil {
				err = s.execute(ctx, conn, statement.text)
			}
		}
		return err
	}
	if _, err := conn.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := s.configure(ctx, conn); err != nil {
		return err
	}
	if err := s.execute(ctx, conn, s.Text); err != nil {
		return err
	}
	if conn.PgConn().TxStatus() != 'T' {
		return errEndsTransaction
	}
	return conn.PgConn().Exec(ctx, s.BeforeCommit+"; COMMIT").Close()
}

func (s Script) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := Config(s.URL)
	if err != nil {
		return nil, err
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		_, _ = fmt.Fprintf(s.Notices, "%s: %s\n", notice.Severity, notice.Message)
	}
	// By default pgx returns at once and cancels in the background.
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: connectTimeout}
	}
	return pgx.ConnectConfig(ctx, config)
}

// hangUp closes a connection even after ctx has ended, which rolls back what is open.
func hangUp(ctx context.Context, conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

func (s Script) configure(ctx context.Context, conn *pgx.Conn) error {
	names := []string{"idle_in_transaction_session_timeout", "client_connection_check_interval"}
	values := []string{strconv.FormatInt(s.IdleLimit.Milliseconds(), 10), "250"}
	for name, value := range s.Settings {
		names, values = append(names, name), append(values, value)
	}
	// An older server lacks some of its own settings.
	_, err := conn.Exec(ctx, `SELECT set_config(name, value, $3) FROM unnest($1::text[], $2::text[]) AS s (name, value)
		WHERE name LIKE '%.%' OR current_setting(name, true) IS NOT NULL`, names, values, !s.NoTransaction)
	return err
}

func (s Script) execute(ctx context.Context, conn *pgx.Conn, text string) error {
	results := conn.PgConn().Exec(ctx, text)
	for results.NextResult() {
		rows := results.ResultReader()
		for n := 0; rows.NextRow(); n++ {
			if n < rowsShown {
				_, _ = s.Output.Write(append(bytes.Join(rows.Values(), []byte("\t")), '\n'))
			}
		}
		if tag, err := rows.Close(); err == nil {
			_, _ = fmt.Fprintln(s.Output, tag)
		}
	}
	return results.Close()
}

var errEndsTransaction = errors.New("the statements end their own transaction: leave out BEGIN and COMMIT, or set `transaction: false`")

// CheckScript refuses statements that cannot be run as a job.
func CheckScript(text string, noTransaction bool) error {
	statements := splitStatements(text)
	if len(statements) == 0 {
		return errors.New("there are no statements")
	}
	for _, s := range statements {
		if !noTransaction && s.endsTransaction() {
			return errEndsTransaction
		}
		if s.words[0] == "copy" && s.has("stdin") {
			return errors.New("COPY FROM STDIN has nothing to read here: use a command that runs psql")
		}
	}
	return nil
}
