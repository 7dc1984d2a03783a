//go:build clients && linux

package clients

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"agentctl/tests/support/rig"
)

func zipped(t *testing.T, files map[string]string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for name, content := range files {
		w, err := archive.Create(name)
		rig.Must(t, err)
		_, _ = io.WriteString(w, content)
	}
	rig.Must(t, archive.Close())
	return out.String()
}

func TestHTTPClientsNeedNoSettings(t *testing.T) {
	for name, fetch := range map[string]string{
		"curl": "curl -fsS %s",
		"node": `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' %s`,
		"python3": `python3 -c 'import ssl, sys, urllib.request as r
c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(sys.argv[1], context=c).read().decode())' %s`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCompany(t, name)
			c.serve("/", "text/plain", "the page")
			get := func(host string) rig.Result { return c.confined(fmt.Sprintf(fetch, "https://"+host+"/")) }
			if result := get("docs.example.com"); !mentions(result, []string{"agentctl policy allow-host docs.example.com"}) || c.wasReached("docs.example.com") {
				t.Fatalf("an unlisted host should be refused before the parent proxy hears of it: %+v", result)
			}
			c.OK("policy", "allow-host", "docs.example.com")
			c.OK("policy", "allow-host", "pinned.example.com")
			c.Config(`{"tunnel": ["pinned.example.com"]}`)
			c.wantSuccess(get("docs.example.com"), "the page")
			c.wantSuccess(get("pinned.example.com"), "the page")
			if log := c.OK("audit", "log"); strings.Count(log, "Unmeasured") != 1 {
				t.Errorf("only the tunnel is Unmeasured:\n%s", log)
			}
		})
	}
}

func TestTheParentProxysPasswordStaysOutside(t *testing.T) {
	c := newCompany(t)
	if env := c.wantSuccess(c.confined("env")); strings.Contains(env, "staff:") || strings.Contains(string(c.Chain()), "staff:") {
		t.Errorf("it is in the chain, or in:\n%s", env)
	}
}

// withOrigin makes a repository with one commit, and returns its path.
func (c *company) withOrigin() string {
	c.unconfined(`git init -q -b main ~/seed; git -C ~/seed commit -q --allow-empty -m seeded; git clone -q --bare ~/seed ~/origin.git`)
	return filepath.Join(c.User, "origin.git")
}

func TestGitReadsItsRemotesOverHTTPS(t *testing.T) {
	c := newCompany(t, "git")
	git, _ := exec.LookPath("git")
	c.web.Handle("/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Dir(c.withOrigin()), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test",
		"GIT_CONFIG_GLOBAL=" + c.Write(c.Base+"/server.gitconfig", "[safe]\ndirectory = *\n"),
	}})
	c.unconfined("git remote add origin https://git.example.com/origin.git")
	c.wantFailure(c.confined("git fetch", "--profile", "strict"), "allow-host git.example.com")
	c.wantSuccess(c.confined("git fetch; git checkout main; git pull; git log"), "seeded")
	c.wantFailure(c.confined("git push origin main:copy"), "agentctl approve")

	c.wantSuccess(c.confined("git remote add added https://added.example.com/origin.git"))
	c.wantFailure(c.confined("git fetch added"), "allow-host added.example.com")
	c.OK("policy", "allow-host", "git.example.com")
	c.wantFailure(c.confined("git push origin main:copy"), "agentctl approve")
	c.Policy(`[{"match": {"ref": "refs/heads/copy"}, "decision": "allow"}]`)
	c.wantSuccess(c.confined("git push origin main:copy"), "new branch")
}

func TestGitClonesOverSSHWithTheUsersAgent(t *testing.T) {
	c := newCompany(t, "git", "ssh", "ssh-agent")
	privateEtc(t) // ssh takes the home from the account
	uid := strings.TrimSpace(c.unconfined("id -u"))
	rig.Must(t, os.WriteFile("/etc/passwd", fmt.Appendf(nil, "test:x:%s:%[1]s::%s:/bin/sh\n", uid, c.User), 0o644))
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.unconfined(`mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; cat ~/.ssh/id_ed25519.pub`)))
	rig.Must(t, err)
	c.Write(c.User+"/.ssh/known_hosts", c.serveSSH(key))
	socket := c.User + "/agent.sock"
	c.Env = append(c.Env, "SSH_AUTH_SOCK="+socket)
	agent := c.Command("ssh-agent", "-D", "-a", socket)
	defer c.Start(agent)()
	defer func() { _ = agent.Process.Kill() }()
	rig.Eventually(t, "the agent has the key", func() bool { return c.Command("ssh-add").Run() == nil })
	clone := "git clone ssh://git@git.example.com" + c.withOrigin() + " clone"
	c.Env = append(c.Env, "GIT_SSH_COMMAND=ssh -F none -o UserKnownHostsFile="+c.Workspace+"/known_hosts")
	c.unconfined("cp ~/.ssh/known_hosts .")

	c.wantFailure(c.confined(clone, "--socket", socket), "could push any ref")
	c.OK("policy", "allow-host", "git.example.com")
	c.wantFailure(c.confined(clone, "--socket", socket), "could push any ref")
	c.Policy(`[{"match": {"host": "git.example.com", "ref": "*"}, "decision": "allow"},
		{"match": {"host": "git.example.com"}, "decision": "allow"}]`)
	c.wantFailure(c.confined(clone), "Permission denied")
	c.wantSuccess(c.confined("test ! -e ~/.ssh/id_ed25519; "+clone+"; git -C clone log", "--socket", socket), "seeded")
}

func TestNPMInstallsFromTheUsersRegistry(t *testing.T) {
	c := newCompany(t, "npm")
	c.Write(c.User+"/package/package.json", `{"name": "@corp/pad", "version": "1.0.0"}`)
	c.Write(c.User+"/package/index.js", `console.log("padded")`)
	c.serve("npm.example.com/pad.tgz", "application/octet-stream", c.unconfined("tar -czC ~ package"))
	c.serve("npm.example.com/@corp%2fpad", "application/json", `{"name": "@corp/pad", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "@corp/pad", "version": "1.0.0", "dist": {"tarball": "https://npm.example.com/pad.tgz"}}}}`)
	c.Write(c.User+"/.npmrc", "registry=https://npm.example.com/\ncafile="+c.root+"\n")
	c.Write("package.json", "{}")

	result := c.confined(`npm install @corp/pad; node -e 'require("@corp/pad")'`)
	c.wantSuccess(result, "padded", " 0 hosts refused")
	c.unconfined("test ! -e ~/.npm/_cacache")

	c.Write(".npmrc", "registry=https://planted.example.com/\n")
	rig.Must(t, os.RemoveAll(c.Dirs.Cache))
	c.wantFailure(c.confined("npm view other"), "allow-host planted.example.com")
}

func TestGoDownloadsFromTheUsersProxy(t *testing.T) {
	c := newCompany(t, "go")
	const module, mod = "example.com/pad", "module example.com/pad\n"
	at := "go.example.com/" + module + "/@v/v1.0.0"
	c.serve(at+".info", "application/json", `{"Version": "v1.0.0"}`)
	c.serve(at+".mod", "text/plain", mod)
	c.serve(at+".zip", "application/zip", zipped(t, map[string]string{module + "@v1.0.0/go.mod": mod, module + "@v1.0.0/pad.go": "package pad\n"}))
	c.unconfined("go env -w GOPROXY=https://go.example.com GOSUMDB=off")
	c.Write("go.mod", "module project\nrequire "+module+" v1.0.0\n")
	c.wantSuccess(c.confined("go mod download "+module+"; go build "+module), " 0 hosts refused")
	c.wantSuccess(c.confined("GOPROXY=off go build " + module))
	c.unconfined("test ! -e ~/go/pkg; test ! -e ~/.cache/go-build/README")
}

func TestPipInstallsFromTheUsersIndex(t *testing.T) {
	c := newCompany(t, "python3")
	if c.Command("sh", "-c", "python3 -m pip --version").Run() != nil {
		t.Skip("there is no pip")
	}
	const wheel = "/pad-1.0-py3-none-any.whl"
	c.web.Handle("pip.example.com"+wheel, http.RedirectHandler("https://store.example.com"+wheel, http.StatusFound))
	c.serve("pip.example.com/simple/pad/", "text/html", `<!DOCTYPE html><a href="`+wheel+`">pad</a>`)
	c.serve("store.example.com"+wheel, "application/zip", zipped(t, map[string]string{
		"pad.py": "print('padded')", "pad-1.0.dist-info/RECORD": "",
		"pad-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
		"pad-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}))
	c.Write(c.User+"/.config/pip/pip.conf", "[global]\nindex-url = https://pip.example.com/simple\n")
	c.wantSuccess(c.confined("python3 -m pip install --target . pad; python3 -m pad"), "padded", " 0 hosts refused")
}
