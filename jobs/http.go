package jobs

// HTTP is one request. A 2xx reply is success.
type HTTP struct {
	URL string
	// Method is GET by default, or POST when there is a Body.
	Method  string
	Headers map[string]string
	Body    string
}
