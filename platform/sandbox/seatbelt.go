package sandbox

import (
	"cmp"
	_ "embed" // for the profile
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed base.sb
var seatbeltBase string

// Particulars are the parts of a policy that only Seatbelt has a use for.
type Particulars struct {
	// Listens are the ports that can be listened on. Seatbelt cannot keep a listener to loopback.
	Listens []int
	// Listed are directories whose names can be read, though nothing in them can.
	Listed []string
	// Preferences are the domains that can be read.
	Preferences []string
	// Terminals are the devices that the command is started on.
	Terminals []string
}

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
	// A link in its place would lead a later run anywhere.
	add("(deny file-write-unlink (literal %s))", slices.Concat(p.Writable, p.Private)...)
	add("(allow file-read-data (literal %s))", p.Seatbelt.Listed...)
	add("(allow file-read-data file-write-data (literal %s))", p.Seatbelt.Terminals...)
	add("(allow user-preference-read (preference-domain %s))", p.Seatbelt.Preferences...)
	add("(allow file-read-metadata (literal %s))", slices.Concat(slices.Sorted(maps.Keys(p.Links)), p.stubPaths())...)
	add("(allow network-outbound (literal %s))", append(slices.Clone(p.Sockets), socket)...)

	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	for _, port := range append([]int{gatewayPort}, p.Ports...) {
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	for _, port := range p.Seatbelt.Listens {
		fmt.Fprintf(&profile, "(allow network-bind network-inbound (local tcp \"localhost:%d\"))\n", port)
	}
	for _, r := range rules {
		profile.WriteString(r.text + "\n")
	}
	return profile.String()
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
