package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentctl/broker/scan/scantest"
)

const textSize = 32 << 20

var (
	sourceText = scantest.Texts[0]
	textFile   = flag.String("text", "", "`file` to scan and to send in place of Go's own source")
)

func init() {
	for _, text := range scantest.Texts {
		rows = append(rows, row{order: 200, name: "scanner: CPU time for " + text.Name, unit: "ms", baseline: "b2sum", goal: 0.5, measure: scanner(text)})
	}
}

func scanner(text scantest.Text) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		b2sum, err := exec.LookPath("b2sum")
		if err != nil {
			return figures{}, fmt.Errorf("%w: %w", errSkipped, err)
		}
		file, err := b.text(text)
		if err != nil {
			return figures{}, err
		}
		h, err := b.newHome("")
		if err != nil {
			return figures{}, err
		}
		return b.compare(
			cpuTime(func() *exec.Cmd { return h.command("agentctl", "scan", file) }),
			cpuTime(func() *exec.Cmd { return h.command(b2sum, file) }))
	}
}

// text returns the path of a file that holds the text.
func (b *bench) text(text scantest.Text) (path string, err error) {
	path = filepath.Join(b.dir, strings.ReplaceAll(text.Name, " ", "-")+".txt")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	var data []byte
	if *textFile != "" && text.Name == sourceText.Name {
		data, err = os.ReadFile(*textFile)
	} else if data = text.Make(textSize); data == nil {
		err = fmt.Errorf("%w: this machine has no %s", errSkipped, text.Name)
	}
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, data, 0o600)
}
