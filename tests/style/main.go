// Command style holds the rules of style that golangci-lint has no check for. It reads
// the product's Go files under the paths given, or else the whole tree. Tests are exempt.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// widest is the limit on a line, with a tab as one column.
const widest = 120

func main() {
	roots := os.Args[1:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	status := 0
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !isProduct(path) {
				return err
			}
			source, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			faults, err := check(path, source)
			for _, fault := range faults {
				fmt.Println(fault)
				status = 1
			}
			return err
		})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

func isProduct(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(path, "tests/")
}

// check returns one line for each fault in a file.
func check(path string, source []byte) (faults []string, err error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	report := func(line int, rule string) { faults = append(faults, fmt.Sprintf("%s:%d: %s", path, line, rule)) }
	lineOf := func(at token.Pos) int { return positions.Position(at).Line }

	inText := map[int]bool{} // lines of a raw string, such as a table, which cannot be wrapped
	for node := range ast.Preorder(file) {
		if rule := broken(node); rule != "" {
			report(lineOf(node.Pos()), rule)
		}
		if text, ok := node.(*ast.BasicLit); ok && strings.HasPrefix(text.Value, "`") {
			for line := lineOf(text.Pos()); line <= lineOf(text.End()); line++ {
				inText[line] = true
			}
		}
	}
	for i, line := range strings.Split(string(source), "\n") {
		if utf8.RuneCountInString(line) > widest && !inText[i+1] {
			report(i+1, fmt.Sprintf("wrap the line within %d columns", widest))
		}
	}
	return faults, nil
}

// broken names the rule that a node breaks, or returns "".
func broken(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.LOR && (isAnd(node.X) || isAnd(node.Y)) {
			return "give each case a branch or a name, or put && inside || in brackets"
		}
	case *ast.IfStmt:
		if changesSomething(node.Init) {
			return "take the side effect out of the if header"
		}
	}
	return ""
}

func isAnd(expression ast.Expr) bool {
	binary, ok := expression.(*ast.BinaryExpr)
	return ok && binary.Op == token.LAND
}

// changesSomething reports whether an if header does more than declare names, or get
// the err or ok that its condition is about.
func changesSomething(header ast.Stmt) bool {
	if header == nil {
		return false
	}
	assignment, ok := header.(*ast.AssignStmt)
	if !ok {
		return true
	}
	if assignment.Tok == token.DEFINE {
		return false
	}
	last, ok := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return !ok || (last.Name != "err" && last.Name != "ok")
}
