package sandbox

import (
	"os"
	"strconv"
	"strings"

	"agentctl/platform/dirs"

	"golang.org/x/sys/unix"
)

// mountSource names every file system that a sandbox makes for itself.
const mountSource = "agentctl"

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// A status is the text of /proc/PID/status.
type status string

func readStatus(pid int) (status, error) {
	data, err := os.ReadFile(procPath(pid, "status"))
	return status(data), err
}

func (s status) field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// number returns one column of a field, or -1.
func (s status) number(name string, column, base int) int {
	if columns := strings.Fields(s.field(name)); column < len(columns) {
		if n, err := strconv.ParseInt(columns[column], base, 64); err == nil {
			return int(n)
		}
	}
	return -1
}

// A mount is one row of /proc/PID/mountinfo.
type mount struct {
	id, parent   string
	device       uint64
	path         string
	kind, source string
	readOnly     bool
}

type mountTable []mount

func readMounts(path string) (mountTable, error) {
	data, err := os.ReadFile(path)
	return parseMounts(string(data)), err
}

func parseMounts(text string) mountTable {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var table mountTable
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		f, g := strings.Split(before, " "), strings.Split(after, " ")
		if len(f) < 6 || len(g) < 2 {
			continue
		}
		majorText, minorText, _ := strings.Cut(f[2], ":")
		major, _ := strconv.ParseUint(majorText, 10, 32)
		minor, _ := strconv.ParseUint(minorText, 10, 32)
		table = append(table, mount{
			id: f[0], parent: f[1], device: unix.Mkdev(uint32(major), uint32(minor)),
			path: unescape.Replace(f[4]), kind: g[0], source: g[1], readOnly: strings.HasPrefix(f[5], "ro"),
		})
	}
	return table
}

// holding returns the mount on which a look-up of path would end. It descends
// as the kernel does, so mounts that others have covered do not count.
func (t mountTable) holding(path string) mount {
	var current mount
	for _, m := range t {
		if m.path == "/" {
			current = m
			break
		}
	}
	for range t {
		var next *mount
		for i, m := range t {
			if m.parent == current.id && m.id != current.id && dirs.Within(m.path, path) && (next == nil || len(m.path) < len(next.path)) {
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
