//go:build same && linux

package same

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// trustServer gives the suite's own network a host, packages.test, and has this
// machine trust it as it would a public one. All of it is in the suite's namespaces.
const trustServer = `
ip address add 10.99.0.1/32 dev lo
new="openssl req -x509 -newkey rsa:2048 -nodes -days 2"
$new -subj /CN=suite -keyout root.key -out root.pem
$new -subj /CN=packages.test -keyout server.key -out server.pem -CA root.pem -CAkey root.key \
	-addext subjectAltName=DNS:packages.test -addext basicConstraints=CA:false
{ cat /etc/hosts; echo 10.99.0.1 packages.test; } >hosts
cat /etc/ssl/certs/ca-certificates.crt root.pem >bundle
cp /etc/ssl/certs/java/cacerts .
keytool -importcert -noprompt -keystore cacerts -storepass changeit -file root.pem
chmod a+r hosts bundle cacerts root.pem
mount --bind hosts /etc/hosts
mount --bind bundle /etc/ssl/certs/ca-certificates.crt
mount --bind cacerts /etc/ssl/certs/java/cacerts
`

// route is the start of a job's setup. $AT is then where the server shows the job's $SPARE.
const route = `echo '{"routes": [{"host": "packages.test", "address": "10.99.0.1"}]}' >"$AGENTCTL_HOME/config.json"
AT=https://packages.test$SPARE
`

// startServer serves Debian's Maven repository and the jobs' spare directories, as files and to git.
var startServer = sync.OnceValue(func() error {
	dir := filepath.Join(os.Getenv("HOME"), "server")
	setup := exec.Command("sh", "-ec", `mkdir "$0"; cd "$0"`+trustServer, dir)
	if out, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	git, errGit := exec.LookPath("git")
	listener, err := net.Listen("tcp", "10.99.0.1:443")
	if err := errors.Join(errGit, err); err != nil {
		return err
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=/", "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_SYSTEM=" + dir + "/gitconfig",
	}}
	go http.ServeTLS(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the suite
		switch path := filepath.Clean(r.URL.Path); {
		case !strings.HasPrefix(path, "/tmp/same") && !strings.HasPrefix(path, "/usr/share/maven-repo/"):
			http.NotFound(w, r)
		case strings.Contains(path, ".git/"):
			backend.ServeHTTP(w, r)
		default:
			http.ServeFile(w, r, path)
		}
	}), dir+"/server.pem", dir+"/server.key")
	return os.WriteFile(dir+"/gitconfig", []byte("[safe]\ndirectory = *\n"), 0o644)
})

func needServer(t *testing.T) {
	if err := startServer(); err != nil {
		t.Fatalf("wanted a local server; got %v", err)
	}
}
