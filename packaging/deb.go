package main

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
)

const copyright = `agentctl

Copyright %d The agentctl authors.

The programs are linked with the Go standard library and with other Go modules.
Their copyright notices and licences are in third-party-licenses.gz.
`

func (b *build) deb(arch string) error {
	s := b.linuxStage("deb", arch, "lib/systemd/system")
	s.copy(b.source, "apparmor/agentctl-broker", "etc/apparmor.d/*", 0o644)
	s.copy(b.source, "apparmor/agentctl-helper", "etc/apparmor.d/*", 0o644)
	s.copy(b.source, "apparmor/agentctl-userns", "usr/share/agentctl/apparmor/*", 0o644)
	s.copy(b.source, "packaging/deb/lintian-overrides", "usr/share/lintian/overrides/agentctl", 0o644)
	s.write("usr/share/doc/agentctl/copyright", 0o644, fmt.Appendf(nil, copyright, b.release.time.Year()))
	s.write("usr/share/doc/agentctl/changelog.gz", 0o644,
		fmt.Appendf(nil, "agentctl (%s) unstable; urgency=medium\n\n  * Built from %s.\n\n -- %s  %s\n",
			b.release.version, b.release.name, b.maintainer, b.release.time.Format(time.RFC1123Z)))

	script := func(name string) string { return filepath.Join(b.source, "packaging/deb", name) }
	info, err := s.describe(arch, nfpm.Overridables{
		Depends: []string{"ca-certificates", "passwd"}, Recommends: []string{"apparmor", "git"}, Suggests: []string{"sudo"},
		Scripts: nfpm.Scripts{PostInstall: script("postinst"), PreRemove: script("prerm"), PostRemove: script("postrm")},
	})
	if err != nil {
		return err
	}
	return b.publish(fmt.Sprintf("agentctl_%s_%s.deb", b.release.version, arch), func(w io.Writer) error {
		return deb.Default.Package(info, w)
	})
}
