package main

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
)

const description = `run coding agents under policy, with a signed record
agentctl decides each of a coding agent's actions before it takes effect,
keeps credentials away from the agent and the model, and signs every decision.
This package adds system mode, in which each enrolled user's broker runs under
a service account, and the AppArmor profiles.`

const copyright = `agentctl

Copyright %d The agentctl authors.

The programs are linked with the Go standard library and with other Go modules.
Their copyright notices and licences are in third-party-licenses.gz.
`

func (b *build) deb(arch string) error {
	s := b.newStage("deb-" + arch)
	s.documents("usr/share", s.programs("usr/bin", "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0"))
	s.copy(b.source, "packaging/agentctl-enroll", "usr/sbin/*", 0o755)
	s.copy(b.source, "systemd/*.s[eo]*", "lib/systemd/system/*", 0o644)
	s.copy(b.source, "apparmor/agentctl-broker", "etc/apparmor.d/*", 0o644)
	s.copy(b.source, "apparmor/agentctl-helper", "etc/apparmor.d/*", 0o644)
	s.copy(b.source, "apparmor/agentctl-userns", "usr/share/agentctl/apparmor/*", 0o644)
	s.copy(b.source, "packaging/deb/lintian-overrides", "usr/share/lintian/overrides/agentctl", 0o644)
	s.write("usr/share/doc/agentctl/copyright", 0o644, fmt.Appendf(nil, copyright, b.release.time.Year()))
	s.write("usr/share/doc/agentctl/changelog.gz", 0o644,
		fmt.Appendf(nil, "agentctl (%s) unstable; urgency=medium\n\n  * Built from %s.\n\n -- %s  %s\n",
			b.release.version, b.release.name, b.maintainer, b.release.time.Format(time.RFC1123Z)))

	contents := files.Contents{{Destination: "/etc/agentctl", Type: files.TypeDir}}
	s.note(filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			file := &files.Content{Source: path, Destination: strings.TrimPrefix(path, s.root)}
			if strings.HasPrefix(file.Destination, "/etc/") {
				file.Type = files.TypeConfig
			}
			contents = append(contents, file)
		}
		return err
	}))
	if s.err != nil {
		return s.err
	}
	script := func(name string) string { return filepath.Join(b.source, "packaging/deb", name) }
	info := nfpm.WithDefaults(&nfpm.Info{
		Name: "agentctl", Arch: arch, Version: b.release.version, VersionSchema: "none", MTime: b.release.time,
		Section: "devel", Priority: "optional", Maintainer: b.maintainer, Description: description, DisableGlobbing: true,
		Overridables: nfpm.Overridables{
			Depends: []string{"ca-certificates", "passwd"}, Recommends: []string{"apparmor", "git"}, Suggests: []string{"sudo"},
			Contents: contents,
			Scripts:  nfpm.Scripts{PostInstall: script("postinst"), PreRemove: script("prerm"), PostRemove: script("postrm")},
		},
	})
	return b.publish(fmt.Sprintf("agentctl_%s_%s.deb", b.release.version, arch), func(w io.Writer) error {
		return deb.Default.Package(info, w)
	})
}
