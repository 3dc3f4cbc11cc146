package web

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/singletond/singletond/internal/store"
)

// The cookie holds the token itself, so there is no session to share between
// replicas or to outlive a revocation.
const cookieName = "singletond_token"

type tokenKey struct{}

func tokenOf(r *http.Request) store.Token {
	token, _ := r.Context().Value(tokenKey{}).(store.Token)
	return token
}

// actorOf names the request's sender in the audit trail.
func actorOf(r *http.Request) string { return "token " + tokenOf(r).Name }

func secretOf(r *http.Request) string {
	if scheme, secret, ok := strings.Cut(r.Header.Get("Authorization"), " "); ok && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// requireToken lets a viewer read, and an operator do anything.
func (s *Server) requireToken(next http.Handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		token, err := s.Database.Authenticate(r.Context(), secretOf(r))
		if err != nil {
			return err
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead && token.Role != store.Operator {
			return errForbidden
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tokenKey{}, token)))
		return nil
	})
}

type signInPage struct {
	frame
	Next    string
	Refused bool
}

func (s *Server) showSignIn(w http.ResponseWriter, r *http.Request) error {
	render(w, http.StatusOK, "signin", signInPage{frame: s.frame(r, "Sign in"), Next: "/"})
	return nil
}

// ownPage matches the addresses that signing in may lead on to.
var ownPage = regexp.MustCompile(`^/(\?[!-~]*|jobs/[^/\\\s]+|runs/\d+|activity(\?[!-~]*)?)?$`)

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return badInput(err)
	}
	secret, next := strings.TrimSpace(r.PostForm.Get("token")), r.PostForm.Get("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	if _, err := s.Database.Authenticate(r.Context(), secret); errors.Is(err, store.ErrUnknownToken) {
		render(w, http.StatusUnauthorized, "signin", signInPage{frame: s.frame(r, "Sign in"), Next: next, Refused: true})
		return nil
	} else if err != nil {
		return err
	}
	setCookie(w, r, secret, 30*24*60*60)
	http.Redirect(w, r, next, http.StatusSeeOther) //nolint:gosec // checked against ownPage
	return nil
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, secret string, seconds int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure whenever the page came over TLS
		Name: cookieName, Value: secret, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
