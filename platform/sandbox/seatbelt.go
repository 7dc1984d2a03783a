package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// seatbeltBase is what any command needs. Nothing here opens an application,
// reads the pasteboard or the Keychain, or resolves a name.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (regex #"^/dev/(ttys|fd/)[0-9]+$"))
(deny file-ioctl (ioctl-command TIOCSTI))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
`

// Seatbelt returns a policy as a macOS sandbox profile, for a command whose
// gateway is at a loopback port and whose agent listener is at socket. Seatbelt
// cannot show one file in place of another, so layers and replacements have no
// effect.
func Seatbelt(p *Policy, gatewayPort int, socket string) string {
	type rule struct{ path, text string }
	var rules []rule
	add := func(format string, paths ...string) {
		for _, path := range paths {
			rules = append(rules, rule{path, fmt.Sprintf(format, seatbeltString(path))})
		}
	}
	readOnly := slices.Clone(p.ReadOnly)
	readOnly = slices.DeleteFunc(readOnly, func(path string) bool { return !p.exposes(filepath.Dir(path)) })
	add("(allow file-read* file-write* network-bind network-outbound (subpath %s))", p.Private...)
	add("(deny file-read* file-write* (subpath %s))", p.Hidden...)
	add("(allow file-read* (subpath %s))", p.Readable...)
	add("(allow file-read* file-write* (subpath %s))", p.Writable...)
	add("(deny file-write* (subpath %s))", readOnly...)
	// The last rule that matches decides, so the deeper paths go last.
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(len(a.path), len(b.path)) })

	for _, path := range p.onTheWay(slices.Concat(readOnly, p.Hidden)) {
		add("(deny file-write-unlink (literal %s))", path)
		add("(deny file-write-create (require-all (literal %s) (vnode-type SYMLINK)))", path)
	}
	add("(allow file-read-metadata (literal %s))", slices.Concat(slices.Sorted(maps.Keys(p.Links)), p.stubPaths())...)
	add("(allow network-outbound (literal %s))", append(slices.Clone(p.Sockets), socket)...)

	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	for _, port := range append([]int{gatewayPort}, p.Ports...) {
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	for _, r := range rules {
		profile.WriteString(r.text + "\n")
	}
	// Resolving a path looks at each directory above it, even at a hidden one.
	return profile.String() + "(allow file-read-metadata (vnode-type DIRECTORY))\n"
}

func seatbeltString(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"`
}

// stubPaths are the files whose real size and time must show, although they cannot be read.
func (p *Policy) stubPaths() (paths []string) {
	for _, stub := range p.Stubs {
		paths = append(paths, stub.Path)
	}
	return paths
}
