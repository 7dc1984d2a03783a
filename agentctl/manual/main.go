// Command manual writes agentctl's man pages and shell completions into a
// directory, for the packages. SOURCE_DATE_EPOCH dates the pages.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"agentctl/agentctl/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	dir, root := os.Args[1], cli.Root()
	root.DisableAutoGenTag = true
	err := errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "agentctl", Manual: "agentctl manual"}, dir),
		root.GenBashCompletionFileV2(filepath.Join(dir, "agentctl.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "agentctl.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "agentctl.fish"), true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
