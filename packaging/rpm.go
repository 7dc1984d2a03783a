package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/rpm"
)

// rpm has no AppArmor profiles: the systems that use it have SELinux.
func (b *build) rpm(arch string) error {
	s := b.linuxStage("rpm", arch, "usr/lib/systemd/system")
	script := func(name string) string { return filepath.Join(b.source, "packaging/rpm", name) }
	info, err := s.describe(arch, nfpm.Overridables{
		Depends: []string{"ca-certificates", "shadow-utils"}, Recommends: []string{"git"}, Suggests: []string{"sudo"},
		Scripts: nfpm.Scripts{PostInstall: script("post"), PreRemove: script("preun"), PostRemove: script("postun")},
		RPM:     nfpm.RPM{BuildHost: "agentctl"}, // or the bytes would depend on the machine
	})
	if err != nil {
		return err
	}
	processor := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch]
	return b.publish(fmt.Sprintf("agentctl-%s-1.%s.rpm", b.release.version, processor), func(w io.Writer) error {
		return rpm.DefaultRPM.Package(info, w)
	})
}
