package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A stage is the tree of files that a package installs. It keeps its first error.
type stage struct {
	*build
	root string
	err  error
}

func (b *build) newStage(name string) *stage {
	return &stage{build: b, root: filepath.Join(b.work, name)}
}

func (s *stage) note(err error) { s.err = cmp.Or(s.err, err) }

func (s *stage) write(path string, mode fs.FileMode, data []byte) {
	if strings.HasSuffix(path, ".gz") {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
		_, err := w.Write(data)
		s.note(errors.Join(err, w.Close()))
		data = packed.Bytes()
	}
	path = filepath.Join(s.root, path)
	s.note(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, mode)))
}

// copy installs the files that match a pattern. A * in path stands for each one's name.
func (s *stage) copy(dir, pattern, path string, mode fs.FileMode) {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	s.note(err)
	if len(names) == 0 {
		s.note(fmt.Errorf("nothing in %s matches %s", dir, pattern))
	}
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		s.note(err)
		s.write(strings.Replace(path, "*", filepath.Base(name), 1), mode, data)
	}
}

func (b *build) goCommand(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = b.source, os.Stderr
	cmd.Env = slices.Concat(os.Environ(), []string{
		"GOFLAGS=-trimpath", "TZ=UTC", fmt.Sprint("SOURCE_DATE_EPOCH=", b.release.time.Unix()),
	}, env)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}

func (b *build) manualDir() string { return filepath.Join(b.work, "manual") }

func (b *build) writeManual() error {
	if err := os.Mkdir(b.manualDir(), 0o755); err != nil {
		return err
	}
	_, err := b.goCommand([]string{"GOOS=", "GOARCH="}, "run", "./agentctl/manual", b.manualDir())
	return err
}

// programs builds every program into dir, and returns their paths.
func (s *stage) programs(dir string, env ...string) []string {
	dir = filepath.Join(s.root, dir)
	_, err := s.goCommand(env, "build", "-buildvcs=false",
		"-ldflags=-s -w -X 'agentctl/broker/api.Release="+s.release.name+"'",
		"-o", dir+"/", "./agentctl/cmd/...", "./broker/cmd/...", "./helper/cmd/...")
	s.note(err)
	built, err := filepath.Glob(filepath.Join(dir, "*"))
	s.note(err)
	return built
}

// documents installs the manual under share, and the programs' licences.
func (s *stage) documents(share string, programs []string) {
	s.copy(s.manualDir(), "*.1", share+"/man/man1/*.gz", 0o644)
	s.copy(s.source, "packaging/man/*.8", share+"/man/man8/*.gz", 0o644)
	for _, program := range programs {
		if name := filepath.Base(program); name != "agentctl" { // one page describes the rest
			s.copy(s.source, "packaging/man/agent-broker.1", share+"/man/man1/"+name+".1.gz", 0o644)
		}
	}
	s.copy(s.manualDir(), "agentctl.bash", share+"/bash-completion/completions/agentctl", 0o644)
	s.copy(s.manualDir(), "agentctl.zsh", share+"/zsh/vendor-completions/_agentctl", 0o644)
	s.copy(s.manualDir(), "agentctl.fish", share+"/fish/vendor_completions.d/agentctl.fish", 0o644)
	s.copy(s.source, "docs/*.md", share+"/doc/agentctl/*", 0o644)
	licences, err := s.licences(programs)
	s.note(err)
	s.write(share+"/doc/agentctl/third-party-licenses.gz", 0o644, licences)
}

// licences gathers those of Go and of every module that is linked into the programs.
func (b *build) licences(programs []string) ([]byte, error) {
	modules := map[string]bool{}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return nil, err
		}
		for _, module := range info.Deps {
			modules[module.Path] = true
		}
	}
	goRoot, err := b.goCommand(nil, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	listed, err := b.goCommand(nil, append([]string{"list", "-m", "-f", "{{.Path}} {{.Dir}}"},
		slices.Sorted(maps.Keys(modules))...)...)
	var text bytes.Buffer
	for line := range strings.Lines("Go " + goRoot + listed) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, dirErr := os.ReadDir(dir)
		err = cmp.Or(err, dirErr)
		for _, entry := range entries {
			if upper := strings.ToUpper(entry.Name()); !entry.IsDir() && !strings.HasSuffix(upper, ".GO") &&
				(strings.HasPrefix(upper, "LICEN") || strings.HasPrefix(upper, "COPYING") || strings.HasPrefix(upper, "NOTICE")) {
				data, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
				err = cmp.Or(err, readErr)
				fmt.Fprintf(&text, "==== %s: %s\n\n%s\n", name, entry.Name(), data)
			}
		}
	}
	return text.Bytes(), err
}
