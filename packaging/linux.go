package main

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/files"
)

const description = `run coding agents under policy, with a signed record
agentctl decides each of a coding agent's actions before it takes effect,
keeps credentials away from the agent and the model, and signs every decision.
This package adds system mode, in which each enrolled user's broker runs under
a service account.`

// linuxStage holds what the deb and the rpm share. units is where systemd's go.
func (b *build) linuxStage(format, arch, units string) *stage {
	s := b.newStage(format + "-" + arch)
	s.documents("usr/share", s.programs("usr/bin", "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0"))
	s.copy(b.source, "packaging/agentctl-enroll", "usr/sbin/*", 0o755)
	s.copy(b.source, "systemd/*.s[eo]*", units+"/*", 0o644)
	return s
}

// describe returns the package of all that is staged, with what is particular to its format.
func (s *stage) describe(arch string, own nfpm.Overridables) (*nfpm.Info, error) {
	own.Contents = files.Contents{{Destination: "/etc/agentctl", Type: files.TypeDir}}
	s.note(filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			file := &files.Content{Source: path, Destination: strings.TrimPrefix(path, s.root)}
			if strings.HasPrefix(file.Destination, "/etc/") {
				file.Type = files.TypeConfig
			}
			own.Contents = append(own.Contents, file)
		}
		return err
	}))
	return nfpm.WithDefaults(&nfpm.Info{
		Name: "agentctl", Arch: arch, Version: s.release.version, VersionSchema: "none", MTime: s.release.time,
		Section: "devel", Priority: "optional", Maintainer: s.maintainer, Description: description, DisableGlobbing: true,
		Overridables: own,
	}), s.err
}
