package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"
)

// checkCalls fails the test for each call of agentctl in a script that names a
// command or a flag that does not exist. It returns how many there are.
func checkCalls(t *testing.T, where, script string) (calls int) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), where)
	if err != nil {
		t.Error(err)
		return 0
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "agentctl" {
			continue
		}
		var args []string
		for _, word := range call.Args[1:] {
			if args = append(args, word.Lit()); word.Lit() == "" {
				args[len(args)-1] = "1" // quoted or expanded
			}
		}
		root := Root()
		root.SetOut(io.Discard)
		root.InitDefaultCompletionCmd()
		cmd, rest, err := root.Find(args)
		if err == nil && !slices.Contains(rest, "--help") && !slices.Contains(rest, "--version") {
			if err = cmd.ParseFlags(rest); err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
		}
		if calls++; err != nil {
			t.Errorf("%s: agentctl %s: %v", where, strings.Join(args, " "), err)
		}
	}
	return calls
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for queue := []*cobra.Command{Root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		cmd := queue[0]
		if checkCalls(t, cmd.CommandPath(), cmd.Example); !cmd.Hidden && !strings.Contains(cmd.Example, "agentctl") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}

func TestTheManualsCommandsParseAndItsLinksLead(t *testing.T) {
	pages, err := filepath.Glob("../../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	calls := 0
	for _, page := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
			calls += checkCalls(t, page, string(block[1]))
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#([^)]+))?\)`).FindAllSubmatch(text, -1) {
			path, heading := filepath.Join(filepath.Dir(page), string(link[1])), strings.ReplaceAll(string(link[2]), "-", `\W+`)
			target, _ := os.ReadFile(path)
			if _, err := os.Stat(path); err != nil || heading != "" && !regexp.MustCompile(`(?im)^#+ \W*`+heading+`\W*$`).Match(target) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
	if calls == 0 {
		t.Error("found no commands")
	}
}
