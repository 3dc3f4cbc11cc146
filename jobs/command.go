package jobs

// Command is a process, run in a group of its own under a guard. Set either
// Line or Args.
type Command struct {
	// Line is given to Shell, which is /bin/sh by default.
	Line, Shell string
	// Args is a program and its arguments, run with no shell.
	Args []string

	Dir   string
	Env   map[string]string
	Stdin string
	// User runs the command as that account, with cron's clean environment in
	// place of this process's.
	User string
}
