// Package guard makes sure that no command outlives the right to run it.
//
// A program's commands are the children of one small guard process: the same
// binary, run again. The guard kills a command's processes when its lease's
// deadline passes, even if the program is frozen. If the program dies, the guard
// kills them all and then frees their leases. If the guard dies, the program
// kills them. Only the two dying together leaves anything behind.
package guard

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

// processName is the guard's argv[0], by which it knows its role.
const processName = "singletond-guard"

// Process is a command to start.
type Process struct {
	Path      string
	Args, Env []string
	Dir       string
	Account   *syscall.Credential
	// Attached keeps it in the program's session, for a person's own command.
	// Foreground also gives it the terminal that is its standard input.
	Attached, Foreground bool
}

// Will names the leases to free once the program has died and its work is gone.
type Will struct {
	Database string
	Holder   int64
}

type requestKind uint8

const (
	startGroup requestKind = iota // comes with three open files
	moveDeadline
	signalGroup
	setWills
	ping
	farewell
)

// request goes from the program to the guard.
type request struct {
	Kind     requestKind
	Group    uint64
	Process  *Process
	Deadline tether.Instant
	Signal   syscall.Signal
	Wills    []Will
}

type reportKind uint8

const (
	started reportKind = iota
	lingering
	ended
	pong
)

// report goes from the guard to the program.
type report struct {
	Kind   reportKind
	Group  uint64
	Pid    int
	Status syscall.WaitStatus
	// Errno is why the process could not be started.
	Errno syscall.Errno
	// Overdue says that the deadline killed the group, or had passed before it began.
	Overdue bool
}

const filesPerStart = 3

// wire carries values, and open files beside them, over a socket.
type wire struct {
	conn    *net.UnixConn
	decoder *gob.Decoder
	control []byte
	files   []int // received, and not yet taken

	sending sync.Mutex
	buffer  bytes.Buffer
	encoder *gob.Encoder
}

// newWire takes over a socket.
func newWire(fd int) (*wire, error) {
	file := os.NewFile(uintptr(fd), "guard socket")
	defer func() { _ = file.Close() }() // the connection has its own copy
	conn, err := net.FileConn(file)
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("open the guard's socket: %w", err)
	}
	w := &wire{conn: unix, control: make([]byte, 1024)}
	w.encoder, w.decoder = gob.NewEncoder(&w.buffer), gob.NewDecoder(w)
	return w, nil
}

func send[T request | report](w *wire, message *T, files ...int) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.buffer.Reset()
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	var rights []byte
	if len(files) > 0 {
		rights = syscall.UnixRights(files...)
	}
	n, _, err := w.conn.WriteMsgUnix(w.buffer.Bytes(), rights, nil)
	if err == nil && n < w.buffer.Len() {
		_, err = w.conn.Write(w.buffer.Bytes()[n:])
	}
	return err
}

// Read feeds the decoder, and sets aside the files that come with the bytes.
func (w *wire) Read(data []byte) (int, error) {
	n, controlLength, _, _, err := w.conn.ReadMsgUnix(data, w.control)
	if err != nil {
		return 0, err
	}
	messages, err := syscall.ParseSocketControlMessage(w.control[:controlLength])
	for _, message := range messages {
		if files, err := syscall.ParseUnixRights(&message); err == nil {
			w.files = append(w.files, files...)
		}
	}
	return n, err
}

// lookEvery is how often groups that are ending are looked at.
const lookEvery = 20 * time.Millisecond
