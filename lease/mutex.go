package lease

// Mutex names a talking stick that jobs and programs share.
type Mutex struct {
	Name string
	// Backend is where the stick lives. Nil means a leased row in the
	// coordination database.
	Backend Backend
}

// Backend is a place for a stick: [Row], or a queue from package lease/queue.
type Backend interface{}

// Row is a stick held by SELECT … FOR UPDATE NOWAIT in an open transaction.
type Row struct {
	// Database is a PostgreSQL URL. The default is the coordination database.
	Database string
	// Query locks the row. The default locks the mutex's row in singletond.sticks.
	Query string
}
