package main

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// runFloor is the least that a durable scheduler could do for a command: a timer,
// one commit and one process.
func runFloor(ctx context.Context, l *load) error {
	lasting := context.WithoutCancel(ctx)
	conn, err := pgx.Connect(lasting, l.database)
	if err != nil {
		return err
	}
	if _, err := conn.Exec(lasting, `CREATE TABLE ticks (at timestamptz)`); err != nil {
		return err
	}
	date, err := exec.LookPath("date")
	if err != nil {
		return err
	}
	for ready(); ; {
		tick := l.Next(time.Now())
		select {
		case <-time.After(time.Until(tick)):
		case <-ctx.Done():
			return conn.Close(lasting)
		}
		if _, err := conn.Exec(lasting, `INSERT INTO ticks VALUES ($1)`, tick); err != nil {
			return err
		}
		stamp, err := exec.Command(date, "+%s%N").Output()
		if err != nil {
			return err
		}
		at, err := strconv.ParseInt(strings.TrimSpace(string(stamp)), 10, 64)
		if err != nil {
			return err
		}
		l.note(l.names()[0], tick, time.Unix(0, at))
	}
}
