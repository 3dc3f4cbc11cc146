package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/singletond/singletond/internal/store"
)

// Listen implements store.Backend, on a connection of its own.
func (b *Backend) Listen(ctx context.Context, topic store.Topic, wake func()) {
	for {
		b.listenUntilDropped(ctx, topic, wake)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// listenUntilDropped keeps its errors to itself: polling goes on, and reports them.
func (b *Backend) listenUntilDropped(ctx context.Context, topic store.Topic, wake func()) {
	config := b.general.Config().ConnConfig.Config
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { wake() }
	setUp, cancel := context.WithTimeout(ctx, protocolTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(setUp, &config)
	if err != nil {
		return
	}
	defer hangUp(ctx, conn)
	if conn.Exec(setUp, "LISTEN "+pgx.Identifier{string(topic)}.Sanitize()).Close() != nil {
		return
	}
	wake() // for what happened while nobody listened
	for err == nil {
		err = conn.WaitForNotification(ctx)
	}
}
