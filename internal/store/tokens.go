package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrUnknownToken is returned for a token that was never made, or has been revoked.
var ErrUnknownToken = errors.New("no such token")

// Role is what a token may do.
type Role string

// A viewer reads. An operator also triggers, pauses, resumes and cancels.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
)

// Token is a key to the web page and the API. Only its hash is stored.
type Token struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
}

// tokenPrefix lets a secret scanner know a token when it sees one.
const tokenPrefix = "sgd_"

var tokenName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._@-]{0,63}$`)

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// CreateToken returns the secret, which cannot be read again.
func (s *Store) CreateToken(ctx context.Context, actor, name string, role Role) (secret string, err error) {
	if !tokenName.MatchString(name) {
		return "", fmt.Errorf("%w: a token's name is up to 64 letters, digits, spaces and . _ @ -", ErrBadInput)
	}
	if role != Viewer && role != Operator {
		return "", fmt.Errorf("%w: the role is viewer or operator, not %q", ErrBadInput, role)
	}
	secret = tokenPrefix + rand.Text()
	ids, err := s.write(ctx, "",
		SQL(`INSERT INTO singletond.tokens (created_at, name, role, hash) VALUES (clock_timestamp(), $1, $2, $3)
			ON CONFLICT DO NOTHING RETURNING id`, name, role, hashOf(secret)),
		auditToken(actor, ActionCreateToken, `hash = $3`, hashOf(secret)))
	if err != nil {
		return "", err
	}
	if ids[0] == 0 {
		return "", fmt.Errorf("there is already a token named %q: revoke it, or choose another name", name)
	}
	return secret, nil
}

// auditToken records an action on the token that a condition finds, if there is one.
func auditToken(actor string, action Action, condition string, arg any) Statement {
	return SQL(`INSERT INTO singletond.audit (at, actor, action, job, detail)
		SELECT clock_timestamp(), $1, $2, '', name || ' (' || role || ')' FROM singletond.tokens WHERE `+condition,
		Storable(actor), action, arg)
}

// RevokeToken takes effect on every replica's next request.
func (s *Store) RevokeToken(ctx context.Context, actor, name string) error {
	ids, err := s.write(ctx, "", auditToken(actor, ActionRevokeToken, `name = $3`, Storable(name)),
		SQL(`DELETE FROM singletond.tokens WHERE name = $1 RETURNING id`, Storable(name)))
	if err == nil && ids[1] == 0 {
		return fmt.Errorf("%w: `singletond token list` has their names", ErrUnknownToken)
	}
	return err
}

func scanToken(row Row, t *Token) error { return row.Scan(&t.Name, &t.Role, Time(&t.CreatedAt)) }

// Tokens lists them by name.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s, SQL(`SELECT name, role, created_at FROM singletond.tokens ORDER BY name`), scanToken)
}

// Authenticate finds the token that has a secret.
func (s *Store) Authenticate(ctx context.Context, secret string) (Token, error) {
	if !strings.HasPrefix(secret, tokenPrefix) {
		return Token{}, ErrUnknownToken
	}
	found, err := collect(ctx, s, SQL(`SELECT name, role, created_at FROM singletond.tokens WHERE hash = $1`, hashOf(secret)), scanToken)
	if err != nil {
		return Token{}, err
	}
	if len(found) == 0 {
		return Token{}, ErrUnknownToken
	}
	return found[0], nil
}
