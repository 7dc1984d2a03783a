package keystore

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const keychainModule = "github.com/keybase/go-keychain"

// The Keychain code needs cgo and Apple's headers to compile. Everywhere else it
// is checked against the library's Go declarations.
func TestKeychainCodeTypeChecks(t *testing.T) {
	dir, err := exec.Command("go", "list", "-e", "-f", "{{.Dir}}", keychainModule).Output()
	if err != nil {
		t.Fatal(err)
	}
	fset := token.NewFileSet()
	imports := withKeychain{Importer: importer.ForCompiler(fset, "gc", exportData)}

	// The library's own uses of C cannot be checked, so its errors are dropped.
	library := types.Config{FakeImportC: true, IgnoreFuncBodies: true, Importer: imports, Error: func(error) {}}
	files, _ := parseForMac(t, fset, strings.TrimSpace(string(dir)))
	imports.keychain, _ = library.Check(keychainModule, fset, files, nil)

	files, names := parseForMac(t, fset, ".")
	if !slices.Contains(names, "keychain.go") {
		t.Fatalf("a Mac with cgo builds %v, without keychain.go", names)
	}
	if imports.keychain.Scope().Lookup("AddItem") == nil {
		t.Fatal("the library's declarations were not loaded")
	}
	ours := types.Config{Importer: imports, Error: func(err error) { t.Error(err) }}
	_, _ = ours.Check("keystore", fset, files, nil)
}

func exportData(path string) (io.ReadCloser, error) {
	file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

type withKeychain struct {
	types.Importer
	keychain *types.Package
}

func (w withKeychain) Import(path string) (*types.Package, error) {
	if path == keychainModule {
		return w.keychain, nil
	}
	return w.Importer.Import(path)
}

func parseForMac(t *testing.T, fset *token.FileSet, dir string) (files []*ast.File, names []string) {
	t.Helper()
	mac := build.Default
	mac.GOOS, mac.GOARCH, mac.CgoEnabled = "darwin", "arm64", true
	pkg, err := mac.ImportDir(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	names = slices.Concat(pkg.GoFiles, pkg.CgoFiles)
	for _, name := range names {
		file, err := parser.ParseFile(fset, filepath.Join(dir, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files, names
}
