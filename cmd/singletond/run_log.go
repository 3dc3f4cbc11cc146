package main

import (
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/singletond/singletond/internal/config"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/scheduler"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newLogger(s config.Settings) zerolog.Logger {
	zerolog.TimeFieldFormat = time.RFC3339Nano
	if s.LogFormat == "json" || s.LogFormat == "auto" && !isTerminal(os.Stderr) {
		zerolog.TimestampFunc = func() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
		return zerolog.New(os.Stderr).Level(s.LogLevel).With().Timestamp().Str("replica", s.Replica).Logger()
	}
	console := zerolog.ConsoleWriter{
		Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: !isTerminal(os.Stderr) || os.Getenv("NO_COLOR") != "",
		FieldsOrder: []string{"job", "run_id", "outcome", "state", "tick", "line"},
	}
	return zerolog.New(console).Level(s.LogLevel).With().Timestamp().Logger()
}

func logEvent(log *zerolog.Logger, e scheduler.Event) {
	switch e.Kind {
	case scheduler.TickDecided:
		level := zerolog.InfoLevel
		if e.Outcome == scheduler.Missed {
			level = zerolog.WarnLevel
		}
		about(log.WithLevel(level), e).Time("tick", e.Tick).Str("outcome", string(e.Outcome)).
			Str("source", e.Source).Int64("count", e.Count).Msg("tick " + string(e.Outcome))
	case scheduler.RunStarted:
		about(log.Debug(), e).Int64("token", e.Token).Float64("delay_seconds", e.Elapsed.Seconds()).Msg("run started")
	case scheduler.OutputLine:
		about(log.Info(), e).Str("stream", e.Stream).Str("line", e.Text).Msg("output")
	case scheduler.AttemptFailed:
		about(log.Warn(), e).Int("attempt", e.Attempt).Float64("retry_in_seconds", e.Elapsed.Seconds()).Msg("attempt failed")
	case scheduler.RunEnded:
		level := zerolog.InfoLevel
		if store.State(e.State).Failure() {
			level = zerolog.ErrorLevel
		}
		line := about(log.WithLevel(level), e).Str("state", string(e.State)).
			Float64("seconds", e.Elapsed.Round(time.Millisecond).Seconds()).Int64("absorbed", e.Absorbed)
		if e.ExitCode != nil {
			line = line.Int("exit_code", *e.ExitCode)
		}
		line.Msg("run ended")
	case scheduler.DatabaseDown:
		log.Warn().Err(e.Err).Msg("waiting for the database")
	case scheduler.DatabaseUp:
		log.Info().Msg("the database answers")
	case scheduler.Warning:
		about(log.Warn(), e).Msg(e.Text)
	default:
	}
}

func about(line *zerolog.Event, e scheduler.Event) *zerolog.Event {
	if e.Job != "" {
		line = line.Str("job", e.Job)
	}
	if e.RunID != 0 {
		line = line.Int64("run_id", e.RunID)
	}
	return line.Err(e.Err)
}
