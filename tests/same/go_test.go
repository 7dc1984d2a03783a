//go:build same && linux

package same

import "testing"

// goProject is a real module, and a build cache that holds the standard library.
const goProject = `
cp -r "$TOOLS/godotenv/." .; mkdir -p ~/.cache; cp -r "$TOOLS/gocache" ~/.cache/go-build
go telemetry off; go env -w GOFLAGS=-trimpath CGO_ENABLED=0 GOPROXY=off
`

func TestGo(t *testing.T) {
	compare(t, "go", job{name: "build-test", setup: goProject, script: `
		go mod tidy; gofmt -w .; go build -o bin/ ./cmd/...; bin/godotenv -f fixtures/plain.env printenv OPTION_A
		go test -vet=off -v . | sed 's/[0-9.]*s)*$//' | sort`})
}

// goLibrary runs a package's own tests, with their temporary files in the workspace.
func goLibrary(name, pkg, flags string) job {
	return job{
		name:  name,
		setup: `mkdir tmp; cp -r --no-preserve=mode "$(go env GOROOT)/src/` + pkg + `" src`,
		script: `export TMPDIR=$PWD/tmp; cd src; "$TOOLS/gotests/` + name + `.test" -test.short -test.v ` + flags + ` 2>&1 |
			grep -aE '^ *--- |^panic' | sed 's/ ([0-9.]*s)$//' | sort | grep .`,
		ignored: []string{"tmp/**"},
	}
}

func TestGoLibrary(t *testing.T) {
	compare(t, "go",
		goLibrary("os", "os", ""),
		goLibrary("filepath", "path/filepath", ""),
		goLibrary("syscall", "syscall", "-test.run 'Fcntl|PassFD|Unix|SCM|Dirent|Getdirent|Faccess|Fchmod|Open'"),
		goLibrary("net", "net", "-test.run 'Unix|TCPServer|UDPServer|^TestFile|Splice|Sendfile|^TestConnAnd|^TestPacketConn'"),
	)
}
