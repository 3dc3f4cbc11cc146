// Package lease hands out talking sticks: only the holder may act, and the stick
// comes back by itself when the holder fails.
//
// The server decides who holds a stick. The holder's own clock decides only when
// to give up: it counts from the moment it sent its last successful renewal, and
// ends [Lease.Context] with [ErrLost] a fifth of the term before the stick can
// pass to anyone else. A server that is away for half a term costs nothing.
//
// That protects work that stops when its context ends. It cannot protect against
// a process that is frozen past its term and then carries on, or a request still
// on its way. For those, have the resource refuse any [Lease.Token] lower than the
// highest that it has seen.
//
// With a [Row] or a queue, the server frees the stick the instant the connection
// drops, so the next holder can start before the last has noticed.
package lease
