package ebpf

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A Process is what /proc tells any user of one.
type Process struct {
	// PIDs are its numbers, from this PID namespace inwards.
	PIDs []int
	uids []int
}

// ReadProcess describes a live process.
func ReadProcess(pid int) (p Process, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "NSpid":
			p.PIDs = numbers(value)
		case "Uid":
			p.uids = numbers(value)
		}
	}
	return p, err
}

// belongsTo reports whether each of the process's user ids is uid.
func (p Process) belongsTo(uid int) bool {
	for _, own := range p.uids {
		if own != uid {
			return false
		}
	}
	return len(p.uids) > 0
}

// Fits says why a process may not have the tag: one user never watches another.
func (t Tag) Fits(pid int) error {
	if process, err := ReadProcess(pid); err != nil || !process.belongsTo(int(t.User)) {
		return fmt.Errorf("process %d is not user %d's", pid, t.User)
	}
	return nil
}

// Children lists the children of all of a process's threads.
func Children(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread that has ended has none
		children = append(children, numbers(string(text))...)
	}
	return children
}

func numbers(text string) (all []int) {
	for field := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(field); err == nil {
			all = append(all, n)
		}
	}
	return all
}
