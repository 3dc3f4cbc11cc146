// Package kickoff turns the messages of RabbitMQ queues into kick-offs.
//
// A message is acknowledged only after its ledger row has committed, so none is
// lost. Its message id is the row's key, so one that is delivered again is not
// counted again.
package kickoff

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rs/zerolog"

	"github.com/singletond/singletond/internal/broker"
	"github.com/singletond/singletond/internal/redact"
	"github.com/singletond/singletond/internal/store"
)

const (
	prefetch  = 32
	heartbeat = 5 * time.Second
)

// Queue is where a job's kick-offs come from.
type Queue struct {
	Job   string `json:"-"`
	URL   string `json:"url"`
	Queue string `json:"queue"`
}

// Consumers reads queues. Every replica reads every queue, and the broker deals
// the messages out.
type Consumers struct {
	database *store.Store
	log      zerolog.Logger
	running  map[Queue]context.CancelFunc
	tasks    sync.WaitGroup
}

// New returns consumers of no queues.
func New(database *store.Store, log zerolog.Logger) *Consumers {
	return &Consumers{database: database, log: log, running: map[Queue]context.CancelFunc{}}
}

// Set replaces the queues. Those that stay are not disturbed.
func (c *Consumers) Set(queues []Queue) {
	for q, stop := range c.running {
		if !slices.Contains(queues, q) {
			stop()
			delete(c.running, q)
		}
	}
	for _, q := range queues {
		if c.running[q] == nil {
			var ctx context.Context
			ctx, c.running[q] = context.WithCancel(context.Background())
			c.tasks.Go(func() { c.keepConsuming(ctx, q) })
		}
	}
}

// Close hands unread messages back to the broker.
func (c *Consumers) Close() {
	c.Set(nil)
	c.tasks.Wait()
}

func (c *Consumers) keepConsuming(ctx context.Context, q Queue) {
	log := c.log.With().Str("job", q.Job).Str("queue", q.Queue).Str("broker", redact.URL(q.URL)).Logger()
	complaints := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})
	for {
		err := c.consume(ctx, q, log, complaints)
		if ctx.Err() != nil {
			return
		}
		complaints.Warn().Err(err).Msg("waiting for the broker")
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (c *Consumers) consume(ctx context.Context, q Queue, log, complaints zerolog.Logger) error {
	conn, err := open(ctx, q)
	if err != nil {
		return err
	}
	defer conn.HangUp()
	keep := context.AfterFunc(ctx, conn.Cut)
	err = conn.Qos(prefetch, 0, false)
	messages, consumeErr := conn.Consume(q.Queue, "", false, false, false, false, nil)
	if keep(); errors.Join(err, consumeErr) != nil {
		return errors.Join(err, consumeErr)
	}
	log.Info().Msg("reading kick-offs")
	for {
		select {
		case message, open := <-messages:
			if !open {
				return errors.New("the connection closed, or the queue was deleted")
			}
			if err := c.accept(ctx, q.Job, message, complaints); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// open takes the queue as its owner declared it, and makes a durable one if there is none.
func open(ctx context.Context, q Queue) (*broker.Connection, error) {
	for missing := false; ; missing = true {
		conn, err := broker.Dial(ctx, q.URL, heartbeat)
		if err != nil {
			return nil, err
		}
		declare := conn.QueueDeclarePassive
		if missing {
			declare = conn.QueueDeclare
		}
		keep := context.AfterFunc(ctx, conn.Cut)
		_, err = declare(q.Queue, true, false, false, false, nil)
		if keep(); err == nil {
			return conn, nil
		}
		conn.HangUp()
		if reply, ok := errors.AsType[*amqp.Error](err); missing || !ok || reply.Code != amqp.NotFound {
			return nil, err
		}
	}
}

// accept holds on to a message until its row is written. Giving it back at each
// failure would use up the deliveries that a quorum queue allows it.
func (c *Consumers) accept(ctx context.Context, job string, message amqp.Delivery, complaints zerolog.Logger) error {
	kickoff := store.Kickoff{Job: job, Source: store.SourceQueue, Key: keyOf(message)}
	for {
		// A write that has begun is seen through, so that a message with no id is not left half done.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		_, _, err := c.database.Trigger(call, kickoff)
		if cancel(); err == nil {
			return message.Ack(false)
		}
		complaints.Warn().Err(err).Msg("a kick-off is waiting to be recorded")
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
	}
}

func keyOf(message amqp.Delivery) string {
	switch id := message.MessageId; {
	case id == "": // at least this replica's own retries are then harmless
		return fmt.Sprintf("no-id-%x", store.NewHolder())
	case id != store.Storable(id):
		return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
	default:
		return id
	}
}
