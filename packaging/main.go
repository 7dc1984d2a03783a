// Command packaging builds agentctl's packages. The same commit and Go release give the
// same bytes. Run it through make deb, rpm, archive or pkg.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A build is one run's settings.
type build struct {
	source, out string
	// work is a scratch directory.
	work    string
	release release
	// maintainer goes into the deb, and identity signs the pkg's programs.
	maintainer, identity string
}

func main() {
	var b build
	flag.StringVar(&b.source, "source", "..", "the top of the checkout")
	flag.StringVar(&b.out, "out", "../dist", "where the packages go")
	flag.StringVar(&b.maintainer, "maintainer", "agentctl maintainers <maintainers@agentctl.example>",
		"the deb's maintainer")
	flag.StringVar(&b.identity, "sign", "", "sign the pkg's programs with this codesign `IDENTITY`, on a Mac")
	version := flag.String("version", "devel", "the version, as git describe prints it")
	arches := flag.String("arches", "amd64 arm64", "the processors to build for")
	flag.Parse()
	if err := b.run(flag.Arg(0), *version, strings.Fields(*arches)); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func (b *build) run(format, version string, arches []string) (err error) {
	pack := map[string]func(arch string) error{"deb": b.deb, "rpm": b.rpm, "archive": b.archive, "pkg": b.pkg}[format]
	if pack == nil {
		return errors.New("name a format: deb, rpm, archive or pkg")
	}
	syscall.Umask(0o022) // modes are part of the package
	if b.release, err = newRelease(b.source, version); err != nil {
		return err
	}
	if b.work, err = os.MkdirTemp("", "agentctl-packaging"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	if err := errors.Join(os.MkdirAll(b.out, 0o755), b.writeManual()); err != nil {
		return err
	}
	for _, arch := range arches {
		if err := pack(arch); err != nil {
			return err
		}
	}
	return nil
}

// publish writes a package whole or not at all, and prints its path.
func (b *build) publish(name string, fill func(io.Writer) error) error {
	path, err := filepath.Abs(filepath.Join(b.out, name))
	if err != nil {
		return err
	}
	defer os.Remove(path + ".part")
	if err := create(path+".part", fill); err != nil {
		return err
	}
	fmt.Println(path)
	return os.Rename(path+".part", path)
}

func create(path string, fill func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}
