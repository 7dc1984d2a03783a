package layout

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
)

func TestOnlyItsDataAndItsWiringNameAHarness(t *testing.T) {
	root, err := rig.Root()
	rig.Must(t, err)
	// Gemini is also a provider, so only the harness's own spellings count.
	names := regexp.MustCompile(`(?i)claude|codex|gemini.?cli|\.gemini\b`)
	example := regexp.MustCompile(`agentctl (run|integrations|mcp|accept) `)
	tree := os.DirFS(root)
	for _, top := range []string{"agentctl", "broker", "platform"} {
		rig.Must(t, fs.WalkDir(tree, top, func(file string, _ fs.DirEntry, err error) error {
			dir := path.Dir(file)
			if path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
				return err
			}
			if dir == "broker/harness" || dir == "agentctl/internal/wiring" || file == "broker/models/prices.go" { // names of models
				return nil
			}
			source, err := fs.ReadFile(tree, file)
			var s scanner.Scanner
			s.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
			for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
				if names.MatchString(text) && !example.MatchString(text) {
					t.Errorf("%s has %s; want that read from broker/harness", file, text)
				}
			}
			return err
		}))
	}
}
