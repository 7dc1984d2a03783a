package kernel

import (
	"os"
	"strconv"
	"strings"

	"agentctl/platform/dirs"

	"golang.org/x/sys/unix"
)

// MountSource names every file system that a sandbox makes for itself.
const MountSource = "agentctl"

// ProcPath is the path of one of a process's files in /proc.
func ProcPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// A Status is the text of /proc/PID/status.
type Status string

// ReadStatus reads the status of a process or a thread.
func ReadStatus(pid int) (Status, error) {
	data, err := os.ReadFile(ProcPath(pid, "status"))
	return Status(data), err
}

// Field returns a field's text, or "".
func (s Status) Field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Number returns one column of a field, or -1.
func (s Status) Number(name string, column, base int) int {
	if columns := strings.Fields(s.Field(name)); column < len(columns) {
		if n, err := strconv.ParseInt(columns[column], base, 64); err == nil {
			return int(n)
		}
	}
	return -1
}

// A Mount is one row of /proc/PID/mountinfo.
type Mount struct {
	ID, Parent string
	Device     uint64
	Path       string
	// Root is the directory of the file system that is shown at Path.
	Root         string
	Kind, Source string
	ReadOnly     bool
}

// Mounts are the rows of one mountinfo.
type Mounts []Mount

// ReadMounts reads a mountinfo file.
func ReadMounts(path string) (Mounts, error) {
	data, err := os.ReadFile(path)
	return parseMounts(string(data)), err
}

func parseMounts(text string) Mounts {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var table Mounts
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		f, g := strings.Split(before, " "), strings.Split(after, " ")
		if len(f) < 6 || len(g) < 2 {
			continue
		}
		majorText, minorText, _ := strings.Cut(f[2], ":")
		major, _ := strconv.ParseUint(majorText, 10, 32)
		minor, _ := strconv.ParseUint(minorText, 10, 32)
		table = append(table, Mount{
			ID: f[0], Parent: f[1], Device: unix.Mkdev(uint32(major), uint32(minor)),
			Root: unescape.Replace(f[3]),
			Path: unescape.Replace(f[4]), Kind: g[0], Source: g[1], ReadOnly: strings.HasPrefix(f[5], "ro"),
		})
	}
	return table
}

// Holding returns the mount on which a look-up of path would end. It descends
// as the kernel does, so mounts that others have covered do not count.
func (t Mounts) Holding(path string) Mount {
	var current Mount
	for _, m := range t {
		if m.Path == "/" {
			current = m
			break
		}
	}
	for range t {
		var next *Mount
		for i, m := range t {
			if m.Parent != current.ID || m.ID == current.ID || !dirs.Within(m.Path, path) {
				continue
			}
			if next == nil || len(m.Path) < len(next.Path) { // the walk meets the shallowest first
				next = &t[i]
			}
		}
		if next == nil {
			break
		}
		current = *next
	}
	return current
}
