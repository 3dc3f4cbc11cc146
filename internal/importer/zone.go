package importer

import (
	"errors"
	"os"
	"strings"

	"github.com/singletond/singletond/internal/schedule"
)

// MachineZone names the time zone in which cron would read a crontab here. Go
// calls it only "Local", which would mean something else on each replica.
func MachineZone() (string, error) {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set || name == "/etc/localtime" {
		var err error
		if name, err = os.Readlink("/etc/localtime"); errors.Is(err, os.ErrNotExist) {
			return "UTC", nil
		} else if err != nil {
			written, _ := os.ReadFile("/etc/timezone") // the check below reports its absence
			name = strings.TrimSpace(string(written))
		}
	} else if name == "" {
		return "UTC", nil
	}
	if _, after, found := strings.Cut(name, "zoneinfo/"); found {
		name = after
	}
	if _, err := schedule.Zone(name); err != nil || name == "" {
		return "", errors.New("this machine's time zone has no known name: set TZ to one such as Europe/London")
	}
	if name == "Etc/UTC" {
		return "UTC", nil
	}
	return name, nil
}
