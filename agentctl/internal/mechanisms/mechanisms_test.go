package mechanisms

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var update = flag.Bool("update", false, "write the table into docs/security.md")

func TestTheManualHasTheSameTable(t *testing.T) {
	want := "| Mechanism | Covers | Acts | Default | If it fails | Known bypasses | Shown by |\n|---|---|---|---|---|---|---|\n"
	for _, m := range All() {
		want += fmt.Sprintf("| [%s](%s) | %s | %s | %s | %s | %s | `%s` |\n",
			m.Name, m.Page, m.Covers, m.Acts, m.Default, m.Fails, strings.Join(m.Bypasses, ". "), m.Test)
	}
	const path = root + "/docs/security.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(`(?m)^\| Mechanism \|.*\n(\|.*\n)+`).Find(page)
	if *update && got != nil {
		got, err = []byte(want), os.WriteFile(path, []byte(strings.Replace(string(page), string(got), want, 1)), 0o644)
	}
	if err != nil || string(got) != want {
		t.Errorf("docs/security.md has another table (%v); run this test with -update to write:\n%s", err, want)
	}
}

func TestEachMechanismsTestAndPageExist(t *testing.T) {
	for _, m := range All() {
		dir, name, _ := strings.Cut(m.Test, " ")
		files, _ := filepath.Glob(filepath.Join(root, dir, "*_test.go"))
		if !slices.ContainsFunc(files, func(file string) bool {
			source, _ := os.ReadFile(file)
			return strings.Contains(string(source), "\nfunc "+name+"(")
		}) {
			t.Errorf("%s: %s has no %s", m.Name, dir, name)
		}
		if _, err := os.Stat(filepath.Join(root, "docs", m.Page)); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
	}
}
