package kernel

import (
	"testing"

	"agentctl/platform/dirs"
)

const mounts = `1 0 8:1 / / ro - ext4 /dev/a rw
2 1 0:2 / /home/a\040b/state ro - tmpfs agentctl rw
3 1 0:3 / /srv/state ro - tmpfs agentctl rw
4 1 8:1 /srv /srv rw - ext4 /dev/a rw
`

func TestACoveredMountHidesNothing(t *testing.T) {
	for path, want := range map[string]string{"/home/a b/state/key": "2", "/home/a b/stated": "1", "/srv/state": "4"} {
		if got := parseMounts(mounts).Holding(path).ID; got != want {
			t.Errorf("%s is on mount %s, want %s", path, got, want)
		}
	}
}

func FuzzMounts(f *testing.F) {
	f.Add(mounts, "/srv/state")
	f.Fuzz(func(t *testing.T, text, path string) {
		if m := parseMounts(text).Holding("/" + path); m.Path != "" && !dirs.Within(m.Path, "/"+path) {
			t.Errorf("%q does not hold it", m.Path)
		}
	})
}
