// Package dirs says where agentctl's files are.
package dirs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// AdminPolicy is the administrator's policy, which no user's can loosen.
const AdminPolicy = "/etc/agentctl/policy.json"

// HomeVariable names one directory for all the files of a per-user broker.
const HomeVariable = "AGENTCTL_HOME"

// Layout are the directories of one user's broker.
type Layout struct {
	Config string // what the user edits
	State  string // keys, vault and chain
	Run    string // the sockets
	Cache  string // what can be made again
	// UserState is what agentctl keeps as the user in either mode, such as receipts.
	UserState string
	// Public is what the broker writes and the user can read in either mode.
	Public string
	// System is set when the broker runs under a service account. The user can
	// then read neither Config nor State.
	System bool
	// UID is the user whom a system broker serves.
	UID int
}

// Find returns the current user's directories: those under $AGENTCTL_HOME, else
// the system broker's if the user is enrolled, else their own. It creates none.
func Find() (Layout, error) {
	own, err := PerUser()
	if err != nil || os.Getenv(HomeVariable) != "" {
		return own, err
	}
	// Not being able to tell must not pass for not being enrolled.
	switch _, err := Enrolled(os.Geteuid()); {
	case errors.Is(err, fs.ErrNotExist):
		return own, nil
	case err != nil:
		return Layout{}, fmt.Errorf("cannot tell whether this user is enrolled: %w", err)
	}
	dirs := OfSystem(os.Geteuid())
	dirs.UserState, dirs.Cache = own.UserState, own.Cache
	return dirs, nil
}

// PerUser returns the directories of the current user's own broker, even if
// the user is enrolled.
func PerUser() (Layout, error) {
	if dir := os.Getenv(HomeVariable); dir != "" {
		dir, err := filepath.Abs(dir)
		return Under(dir), err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return Layout{}, fmt.Errorf("no directory for agentctl's files: %w, and neither is $%s", err, HomeVariable)
	}
	return perUser(home), nil
}

// Under returns the layout that keeps everything in one directory.
func Under(dir string) Layout {
	return Layout{
		Config: dir, State: dir, UserState: dir, Public: dir, Run: filepath.Join(dir, "run"),
		Cache: filepath.Join(dir, "cache"),
	}
}

// ConfigFile is config.json.
func (d Layout) ConfigFile() string { return filepath.Join(d.Config, "config.json") }

// PolicyFile is the user's policy.
func (d Layout) PolicyFile() string { return filepath.Join(d.Config, "policy.json") }

// AuditDir holds the chain.
func (d Layout) AuditDir() string { return filepath.Join(d.State, "audit") }

// LogFile is where a broker that was started on demand writes its diagnostics.
func (d Layout) LogFile() string { return filepath.Join(d.State, "broker.log") }

// AgentSocket creates runs and asks.
func (d Layout) AgentSocket() string { return filepath.Join(d.Run, "agent.sock") }

// OperatorSocket approves and administers.
func (d Layout) OperatorSocket() string { return filepath.Join(d.Run, "operator.sock") }

// ProjectPolicy is a workspace's own policy, which can only tighten.
func ProjectPolicy(workspace string) string {
	return filepath.Join(workspace, ".agentctl", "policy.json")
}

// Program returns the path of one of agentctl's programs: they are installed
// side by side.
func Program(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if self, err = filepath.EvalSymlinks(self); err != nil {
		return "", err
	}
	return filepath.Join(filepath.Dir(self), name), nil
}
