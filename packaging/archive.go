package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// archive packs what per-user mode needs on Linux, to be unpacked anywhere.
func (b *build) archive(arch string) error {
	name := fmt.Sprintf("agentctl_%s_linux_%s", b.release.version, arch)
	s := b.newStage("archive-" + arch)
	s.documents(name+"/share", s.programs(name+"/bin", "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0"))
	if s.err != nil {
		return s.err
	}
	return b.publish(name+".tar.gz", func(w io.Writer) error {
		packed := gzip.NewWriter(w)
		out, tree := tar.NewWriter(packed), os.DirFS(s.root)
		err := fs.WalkDir(tree, name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			// Nothing of the builder's goes in: no owner, and no time but the release's.
			header := &tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755, ModTime: b.release.time}
			if entry.IsDir() {
				return out.WriteHeader(header)
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			data, err := fs.ReadFile(tree, path)
			header.Typeflag, header.Name, header.Mode, header.Size = tar.TypeReg, path, int64(info.Mode()), info.Size()
			if err = errors.Join(err, out.WriteHeader(header)); err != nil {
				return err
			}
			_, err = out.Write(data)
			return err
		})
		return errors.Join(err, out.Close(), packed.Close())
	})
}
