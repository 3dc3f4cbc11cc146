package lease

import (
	"context"
	"time"

	"github.com/singletond/singletond/internal/guard"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/connect"
)

// The guard is this same program run again, whatever its main function does, so
// it has to take over before main starts.
func init() { //nolint:gochecknoinits // see above
	guard.ServeIfGuard(abandon)
}

// abandon frees the leases of a process that died, once the guard has ended its
// work, so that others need not wait for them to expire.
func abandon(will guard.Will) error {
	database, err := connect.Lazy(will.Database)
	if err != nil {
		return err
	}
	defer database.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return database.Abandon(ctx, store.Holder(will.Holder))
}
