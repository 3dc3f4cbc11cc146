package testenv

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// Link is a network path to a test's own server, which the test can break.
type Link struct {
	// URL is the server's URL with the link's address.
	URL    string
	target string

	mu      sync.Mutex
	resumed *sync.Cond
	silent  bool
	open    map[net.Conn]bool
	trap    *trap
}

// trap waits for a request that has a text in it.
type trap struct {
	text []byte
	// late is how long to hold the request back. If 0, it passes and its reply is lost.
	late   time.Duration
	sprung chan struct{}
}

// NewLink listens on loopback until the test ends.
func NewLink(t T, server string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	address := parseURL(t, server)
	l := &Link{target: address.Host, open: map[net.Conn]bool{}}
	l.resumed = sync.NewCond(&l.mu)
	address.Host = listener.Addr().String()
	l.URL = address.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		l.Drop()
		l.Silence(false)
	})
	return l
}

// Silence holds back every byte, and every hang-up, until it is called with false.
func (l *Link) Silence(silent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silent = silent
	l.resumed.Broadcast()
}

// Drop closes the connections that are open.
func (l *Link) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		_ = conn.Close()
	}
}

// DelayRequest hangs up on the sender of the next request with a text in it, and
// delivers the request later: with no delay, only its reply is lost. The channel is
// closed when it has been answered.
func (l *Link) DelayRequest(text string, late time.Duration) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trap = &trap{text: []byte(text), late: late, sprung: make(chan struct{})}
	return l.trap.sprung
}

func (l *Link) carry(client net.Conn) {
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l.mu.Lock()
	l.open[client], l.open[server] = true, true
	l.mu.Unlock()
	replies := make(chan struct{})
	go func() {
		defer close(replies)
		l.copy(client, server, false)
		_ = client.Close()
	}()
	if caught, request := l.copy(server, client, true); caught != nil {
		_ = client.Close()
		time.Sleep(caught.late)
		_, _ = server.Write(request)
		<-replies // the reply finds the client gone
		time.Sleep(50 * time.Millisecond)
		close(caught.sprung)
	}
	_ = server.Close()
	<-replies
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, client)
	delete(l.open, server)
}

// executes marks a PostgreSQL request that does something: an Execute message, or
// a simple query. One that only describes a statement springs no trap.
func executes(request []byte) bool {
	return request[0] == 'Q' || bytes.Contains(request, []byte("E\x00\x00\x00\x09"))
}

func (l *Link) copy(to, from net.Conn, requests bool) (*trap, []byte) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		for l.silent {
			l.resumed.Wait()
		}
		caught := l.trap
		if requests && err == nil && caught != nil && bytes.Contains(buffer[:n], caught.text) && executes(buffer[:n]) {
			l.trap = nil
			l.mu.Unlock()
			return caught, buffer[:n]
		}
		l.mu.Unlock()
		if _, unsent := to.Write(buffer[:n]); err != nil || unsent != nil {
			return nil, nil
		}
	}
}

// Disarm withdraws a trap that no request has sprung.
func (l *Link) Disarm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trap = nil
}
