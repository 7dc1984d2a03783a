package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/deploymenttheory/go-macos-pkg/pkg/flatpkg"
)

const (
	// prefix is not /usr/local, which Homebrew gives to a user: the helper and the
	// managed hook must lie where only root can change them.
	prefix     = "opt/agentctl"
	identifier = "agentctl.pkg"
	oldestMac  = "12.0" // Go's own limit
)

var macArches = map[string]string{"amd64": "x86_64", "arm64": "arm64"}

// pkg leaves CGO_ENABLED as it is: on a Mac, cgo gives the vault its own Keychain items.
func (b *build) pkg(arch string) error {
	s, scripts := b.newStage("pkg-"+arch), b.newStage("scripts")
	programs := s.programs(prefix+"/bin", "GOOS=darwin", "GOARCH="+arch)
	sensor := filepath.Join(s.root, prefix, "bin/agent-sensor")
	programs = slices.DeleteFunc(programs, func(path string) bool { return path == sensor })
	s.note(os.RemoveAll(sensor))
	if b.identity != "" {
		codesign := exec.Command("codesign",
			append([]string{"--force", "--timestamp", "--options", "runtime", "--sign", b.identity}, programs...)...)
		codesign.Stderr = os.Stderr
		s.note(codesign.Run())
	}
	s.documents(prefix+"/share", programs)
	s.copy(b.source, "packaging/agentctl-enroll", prefix+"/bin/*", 0o755)
	s.copy(b.source, "packaging/pkg/agentctl-uninstall", prefix+"/bin/*", 0o755)
	s.copy(b.source, "packaging/pkg/check-mac", prefix+"/share/*", 0o755)
	s.copy(b.source, "packaging/pkg/check-mac.py", prefix+"/share/*", 0o644)
	s.copy(b.source, "launchd/daemon.plist", prefix+"/share/*", 0o644)
	s.write("private/etc/paths.d/agentctl", 0o644, []byte("/"+prefix+"/bin\n"))
	s.write("private/etc/manpaths.d/agentctl", 0o644, []byte("/"+prefix+"/share/man\n"))
	scripts.copy(b.source, "packaging/pkg/postinstall", "*", 0o755)
	s.note(scripts.err)
	if s.err != nil {
		return s.err
	}

	component := filepath.Join(b.work, identifier)
	err := create(component, func(w io.Writer) error {
		_, err := flatpkg.BuildComponent(flatpkg.ComponentOptions{
			Root: s.root, Scripts: scripts.root, Identifier: identifier, Version: b.release.version, MinOSVersion: oldestMac,
			OverwritePermissions: new(false), Xattrs: flatpkg.XattrsNone, Epoch: b.release.time, TempDir: b.work,
		}, w)
		return err
	})
	if err != nil {
		return err
	}
	return b.publish(fmt.Sprintf("agentctl_%s_%s.pkg", b.release.version, arch), func(w io.Writer) error {
		_, err := flatpkg.BuildProduct(flatpkg.ProductOptions{
			Packages: []string{component}, Title: "agentctl", MinOSVersion: oldestMac,
			HostArchitectures: []string{macArches[arch]},
			ProductID:         identifier, ProductVersion: b.release.version, Epoch: b.release.time, TempDir: b.work,
		}, w)
		return err
	})
}
