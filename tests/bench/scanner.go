package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const textSize = 32 << 20

var textFile = flag.String("text", "", "`file` of text to scan and to send (default: Go's own source)")

func init() {
	rows = append(rows, row{order: 200, name: "scanner: agentctl scan, CPU time", unit: "ms", baseline: "b2sum", goal: 0.5, measure: scanner})
}

func scanner(b *bench) (figures, error) {
	b2sum, err := exec.LookPath("b2sum")
	if err != nil {
		return figures{}, fmt.Errorf("%w: %w", errSkipped, err)
	}
	text, err := b.text()
	if err != nil {
		return figures{}, err
	}
	h, err := b.newHome("")
	if err != nil {
		return figures{}, err
	}
	return b.compare(
		cpuTime(func() *exec.Cmd { return h.command("agentctl", "scan", text) }),
		cpuTime(func() *exec.Cmd { return h.command(b2sum, text) }))
}

// text returns the path of the text that the scanner and gateway rows work on.
func (b *bench) text() (string, error) {
	path := filepath.Join(b.dir, "text")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	read := goSource
	if *textFile != "" {
		read = func() ([]byte, error) { return os.ReadFile(*textFile) }
	}
	text, err := read()
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, text, 0o600)
}

// goSource returns the toolchain's own source files, tests aside, in a fixed order.
func goSource() (text []byte, err error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	for _, dir := range []string{"go", "net", "os", "cmd/go", "runtime", "cmd/compile"} {
		err := filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src", dir), func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case len(text) >= textSize:
				return fs.SkipAll
			case d.IsDir() && d.Name() == "testdata":
				return fs.SkipDir
			case !d.Type().IsRegular() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			data, err := os.ReadFile(path)
			text = append(text, data...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}
