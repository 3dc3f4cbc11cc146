package jobs

// SQL is statements for PostgreSQL.
type SQL struct {
	Statements string
	// Database is a PostgreSQL URL. The default is the coordination database,
	// where a job that is one transaction takes effect exactly once.
	Database string
	// NoTransaction is for VACUUM, or a procedure that commits.
	NoTransaction bool
}
