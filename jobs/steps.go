package jobs

// Steps is work done in order under one lease. A retry resumes at the step that
// failed.
type Steps []Work
