package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Broker is a throwaway RabbitMQ node. It takes back a message that goes
// unacknowledged for two seconds, not the usual half hour.
type Broker struct {
	t       T
	port    int
	env     []string
	process *Process
}

// StartBroker starts a node that a test may crash.
func StartBroker(t T) *Broker {
	t.Helper()
	dir, mapperPort := t.TempDir(), strconv.Itoa(FreePort(t))
	b := &Broker{t: t, port: FreePort(t)}
	config := fmt.Sprintf("listeners.tcp.1 = %s\ndefault_user = singletond\ndefault_pass = %s\nconsumer_timeout = 2000\n",
		Address(b.port), Password)
	b.env = append(os.Environ(),
		"HOME="+dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+mapperPort,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(FreePort(t)), "RABBITMQ_NODENAME=test@localhost",
		"RABBITMQ_CONFIG_FILE="+WriteFile(t, dir, "rabbitmq.conf", config),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+WriteFile(t, dir, "advanced.config", "[{rabbit, [{channel_tick_interval, 500}]}].\n"),
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(dir, "none"), "RABBITMQ_PID_FILE="+filepath.Join(dir, "pid"),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE="+filepath.Join(dir, "log"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+WriteFile(t, dir, "plugins", "[].\n"), "RABBITMQ_ALLOW_INPUT=true",
		"ERL_FLAGS=-kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -noinput +sbwt none +sbwtdcpu none +sbwtdio none")
	mapper := exec.Command(Program(t, "epmd"))
	mapper.Env = b.env
	Start(t, mapper)
	b.Start()
	return b
}

// Start starts a node that has crashed, and returns when it answers.
func (b *Broker) Start() {
	b.t.Helper()
	// The package's inner script: its wrapper insists on the system's account and folders.
	cmd := exec.Command(Program(b.t, "rabbitmq-server", "/usr/lib/rabbitmq/bin"))
	cmd.Env, cmd.SysProcAttr = b.env, &syscall.SysProcAttr{Setpgid: true}
	b.process = Start(b.t, cmd)
	b.process.await("RabbitMQ answers", func() bool {
		conn, err := amqp.Dial(b.URL())
		return err == nil && conn.Close() == nil
	})
}

// Crash is kill -9.
func (b *Broker) Crash() { b.process.Kill() }

// URL is the node's address.
func (b *Broker) URL() string {
	return fmt.Sprintf("amqp://singletond:%s@%s/", Password, Address(b.port))
}

var sharedBroker Shared[string]

// BrokerURL is the address of a node that the package's tests share.
func BrokerURL(t T) string {
	t.Helper()
	return sharedBroker.Get(t, func(t T) string { return StartBroker(t).URL() })
}

// Channel opens a channel that lasts as long as the test.
func Channel(t T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	Must(t, err)
	return channel
}
