package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/singletond/singletond/internal/redact"
	"github.com/singletond/singletond/internal/runscope"
)

// HTTP is one request. A 2xx reply is success.
type HTTP struct {
	URL string
	// Method is GET by default, or POST when there is a Body.
	Method  string
	Headers map[string]string
	Body    string
}

// longestReply bounds what is read of a reply's body.
const longestReply = 16 << 20

// A connection is never reused, because net/http sends a request with an
// Idempotency-Key again, unasked, when a reused connection drops.
var httpClient = &http.Client{
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: 30 * time.Second},
	// A redirect must not carry the headers to another host, or turn the work into a GET.
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > 5 || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme || next.Method != first.Method {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// Do sends the request, and writes the reply's body to the run's output.
func (h HTTP) Do(ctx context.Context, run Run) error {
	method := http.MethodGet
	if h.Body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(strings.ToUpper(h.Method), method), h.URL, strings.NewReader(h.Body))
	if err != nil {
		return redact.Error(err)
	}
	request.Header.Set("User-Agent", "singletond")
	request.Header.Set("Idempotency-Key", idempotencyKey(ctx, run))
	request.Header.Set("Singletond-Fencing-Token", strconv.FormatInt(run.Token, 10))
	for name, value := range h.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)

	target := request.Method + " " + redact.URL(h.URL)
	reply, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", target, redact.Error(err))
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode/100 == 3 { // its body would repeat the address
		return fmt.Errorf("%s: %s, which leads to another host or method: use the final address", target, reply.Status)
	}
	_, err = io.Copy(run.Stdout, io.LimitReader(reply.Body, longestReply))
	if reply.StatusCode/100 != 2 {
		err = errors.New(reply.Status)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", target, err)
	}
	return nil
}

// idempotencyKey is the same for every try at one step of one tick.
func idempotencyKey(ctx context.Context, run Run) string {
	return fmt.Sprintf("%s/%s/%d", url.PathEscape(run.Job), run.Tick.UTC().Format(time.RFC3339Nano), runscope.From(ctx).NextStep+1)
}
