package dirs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// AdminConfig holds the settings that the administrator fixes for every system broker.
const AdminConfig = "/etc/agentctl/config.json"

// OfSystem returns the directories of the system broker that serves a user.
// agentctl-enroll makes them, in a directory that only root can change. Cache
// and UserState are the user's own affair, and are left empty.
func OfSystem(uid int) Layout {
	state := filepath.Join(systemHome(uid), "state")
	return Layout{
		Config: state, State: state, Public: filepath.Join(systemHome(uid), "public"),
		Run: filepath.Join(systemRun, strconv.Itoa(uid)), System: true, UID: uid,
	}
}

func systemHome(uid int) string { return filepath.Join(systemState, strconv.Itoa(uid)) }

// An Enrolment is root's statement that a user has a system broker. On disk it
// is one line: the format's version, which is 1, a space, and the user's name.
type Enrolment struct {
	Name string
	Time time.Time
}

// Enrolled fails with fs.ErrNotExist if the user is not enrolled.
func Enrolled(uid int) (Enrolment, error) {
	path := filepath.Join(systemHome(uid), "enrolled")
	info, err := os.Stat(path)
	if err != nil {
		return Enrolment{}, err
	}
	line, err := os.ReadFile(path)
	if err != nil {
		return Enrolment{}, err
	}
	name, ok := strings.CutPrefix(strings.TrimSpace(string(line)), "1 ")
	if !ok {
		return Enrolment{}, fmt.Errorf("%s is damaged, or is from a newer agentctl", path)
	}
	return Enrolment{Name: name, Time: info.ModTime()}, nil
}

// OfEnrolled is OfSystem for the user who is enrolled under a name. It asks no
// directory service, which a program without cgo cannot reach.
func OfEnrolled(name string) (Layout, error) {
	homes, _ := os.ReadDir(systemState) // without it, nobody is enrolled
	for _, home := range homes {
		uid, _ := strconv.Atoi(home.Name())
		if enrolment, err := Enrolled(uid); err == nil && (enrolment.Name == name || home.Name() == name) {
			return OfSystem(uid), nil
		}
	}
	return Layout{}, fmt.Errorf("%q is not enrolled", name)
}

// BrokerUID returns the service account of an enrolled user's broker: the owner
// of its state, which only root can give away.
func BrokerUID(userUID int) (int, error) {
	var info fs.FileInfo
	_, err := Enrolled(userUID)
	if err == nil {
		info, err = os.Lstat(OfSystem(userUID).State)
	}
	if err != nil {
		return -1, err
	}
	return int(info.Sys().(*syscall.Stat_t).Uid), nil
}

// Awake exists while a system broker runs. Under systemd, connecting to its
// socket cannot tell that, because connecting starts it.
func (d Layout) Awake() string { return filepath.Join(d.Run, "awake") }
