package sandbox

import (
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestARefusalNamesTheSettingThatIsMissing(t *testing.T) {
	const (
		release = "proc/sys/kernel/osrelease"
		status  = "proc/self/status"
		label   = "proc/self/attr/current"
		mounts  = "proc/self/mountinfo"

		filtered = "Name:\tagentctl\nSeccomp:\t2\n"
		masked   = "601 598 0:61 /sys /proc/sys ro,nosuid,nodev,noexec,relatime - proc proc rw\n"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files      files
		kubernetes bool
		errno      syscall.Errno
		want       string
	}{
		"Docker's defaults": {
			files: files{".dockerenv": "", status: filtered, label: "docker-default (enforce)\n", mounts: masked}, errno: syscall.EPERM,
			want: "docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n",
		},
		"Docker with one left": {
			files: files{".dockerenv": "", label: "unconfined\n", mounts: masked}, errno: syscall.EPERM,
			want: "docker run --security-opt systempaths=unconfined\n",
		},
		"Podman under SELinux": {
			files: files{"run/.containerenv": "", status: filtered, label: "system_u:system_r:container_t:s0:c1,c2\x00", mounts: masked},
			errno: syscall.EACCES, want: "podman run --security-opt label=disable --security-opt unmask=ALL",
		},
		"Kubernetes":      {files: files{mounts: masked}, kubernetes: true, errno: syscall.EPERM, want: "securityContext:\n  procMount: Unmasked"},
		"WSL 1":           {files: files{release: "4.4.0-19041-Microsoft\n"}, errno: syscall.EINVAL, want: "wsl --set-version"},
		"WSL 2, mirrored": {files: files{release: "6.6.87.2-microsoft-standard-WSL2\n"}, errno: syscall.EBUSY, want: "networkingMode=NAT"},
		"WSL 2, old":      {files: files{release: "5.10.16.3-microsoft-standard-WSL2\n"}, errno: syscall.ENOSYS, want: "wsl --update"},
		"a sysctl":        {files: files{"proc/sys/user/max_user_namespaces": "0\n"}, errno: syscall.ENOSPC, want: "max_user_namespaces=16384"},
		"an old kernel":   {errno: syscall.ENOSYS, want: "Linux " + oldestKernel},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := (system{root, c.kubernetes}).diagnose("it failed", c.errno); got == nil || !strings.Contains(got.Fix, c.want) {
			t.Errorf("%s: got %+v, want a fix with %q", name, got, c.want)
		}
	}
	if got := (system{root: fstest.MapFS{".dockerenv": {}}}).diagnose("it failed", syscall.ENOENT); got != nil {
		t.Errorf("a missing file: got %+v, want no setting blamed", got)
	}
}
