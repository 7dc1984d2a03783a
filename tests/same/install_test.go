//go:build same && linux

package same

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// fetch gathers the projects and tools that no Debian package has. It runs none of the code that it downloads.
const fetch = `
mkdir -p bin tarballs gotests
npm install --silent --ignore-scripts --prefix pnpm "@pnpm/exe.linux-$NODE_ARCH@12.31.0"
ln -sf "../pnpm/node_modules/@pnpm/exe.linux-$NODE_ARCH/pnpm" bin/pnpm
npm install --silent --ignore-scripts --prefix hooks husky@9.1.7 "lefthook-linux-$NODE_ARCH@2.3.3"
ln -sf ../hooks/node_modules/husky/bin.js bin/husky
ln -sf "../hooks/node_modules/lefthook-linux-$NODE_ARCH/bin/lefthook" bin/lefthook
npm pack --silent --pack-destination tarballs lodash@4.17.21 semver@7.6.3 ms@2.1.3
npm install --silent --ignore-scripts --prefix web yarn@1.22.22 playwright-core@1.64.1 vite@7
if command -v micromamba; then
	micromamba create -q -y -p "$PWD/conda" -c conda-forge uv mise
	micromamba create -q -y -p "$PWD/node22" -c conda-forge nodejs=22
	ln -sf ../conda/bin/uv ../conda/bin/mise bin
fi
if command -v rustup; then cp -f "$(command -v rustup)" bin; fi

go -C "$CHECKOUT" mod download github.com/joho/godotenv
rm -rf godotenv
cp -r --no-preserve=mode "$(go -C "$CHECKOUT" list -m -f '{{.Dir}}' github.com/joho/godotenv)" godotenv
go test -vet=off -c -o gotests/ os path/filepath syscall net
GOFLAGS=-trimpath CGO_ENABLED=0 GOCACHE=$PWD/gocache go -C godotenv test -vet=off -c -o /dev/null .
chmod -R a+rX .
`

// toolsDir is where the suite shows what install made.
func toolsDir() string { return filepath.Join(os.Getenv("HOME"), "tools") }

// install returns a directory in which fetch has run.
func install() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "agentctl-same")
	done := filepath.Join(dir, fmt.Sprintf("done-%.8x", sha256.Sum256([]byte(fetch+runtime.Version()))))
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	checkout, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	cmd := exec.Command("sh", "-ec", fetch)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CHECKOUT="+checkout, "NODE_ARCH="+strings.Replace(runtime.GOARCH, "amd", "x", 1))
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("fetching the tools: %s\n%s", err.Error(), output)
	}
	return dir, os.WriteFile(done, nil, 0o644)
}
