//go:build same && linux

package same

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"agentctl/tests/support/rig"
)

const (
	// page is the setup of a job that fetches $AT/page.html.
	page = route + `echo '<h1>served</h1><script>document.title = "ran"</script>' >$SPARE/page.html
`
	// nodeRoots gives Node the system's roots outside, where it would know only its own.
	nodeRoots = "export NODE_EXTRA_CA_CERTS=${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}\n"
	// node22 would look for OpenSSL's settings where it was installed.
	node22 = "OPENSSL_CONF=/dev/null $TOOLS/node22/bin/node"
)

// withTools shows the run what install made.
var withTools = []string{"--read", toolsDir()}

func TestCurl(t *testing.T) {
	needServer(t)
	compare(t, "curl", job{
		name: "no-variables", setup: page,
		script: "env -i curl -sS https://packages.test$SPARE/page.html -o page; env -i curl -sS --http1.1 https://packages.test/",
	})
}

func TestNode22(t *testing.T) {
	needServer(t)
	const fetch = `fetch(process.argv[1]).then(r => r.text()).then(text => {
		console.log(text); https.get(process.argv[1], r => r.pipe(process.stdout)) })`
	compare(t, toolsDir()+"/node22/bin/node",
		job{name: "silent", flags: withTools, script: node22 + " -e 1"},
		job{name: "silent-unconfined", flags: []string{"--no-sandbox"}, script: node22 + " -e 1"},
		job{
			name: "fetch", flags: withTools, setup: page,
			script: nodeRoots + node22 + " -e '" + fetch + "' https://packages.test$SPARE/page.html",
		},
	)
}

func TestYarn(t *testing.T) {
	needServer(t)
	compare(t, "node", job{
		name: "add", flags: withTools,
		setup: route + `cp $TOOLS/tarballs/ms-2.1.3.tgz $SPARE
			printf '{"name": "ms", "dist-tags": {"latest": "2.1.3"}, "versions": {"2.1.3": {"name": "ms", "version": "2.1.3",
				"dist": {"tarball": "%s", "shasum": "%s"}}}}' $AT/ms-2.1.3.tgz $(sha1sum <$SPARE/ms-2.1.3.tgz | cut -c-40) >$SPARE/ms
			echo '{"license": "MIT"}' >package.json; echo "registry \"$AT\"" >.yarnrc`,
		script: nodeRoots + `$TOOLS/web/node_modules/.bin/yarn add -s --no-progress ms; node -p 'require("ms")(60000)'`,
	})
}

func TestChromium(t *testing.T) {
	needServer(t)
	compare(t, "node chromium certutil", job{
		name: "playwright", flags: withTools,
		setup: page + `mkdir -p ~/.pki/nssdb; certutil -d sql:$HOME/.pki/nssdb -N --empty-password
			certutil -d sql:$HOME/.pki/nssdb -A -n suite -t C,, -i $TOOLS/../server/root.pem
			echo 'const { chromium } = require(process.env.TOOLS + "/web/node_modules/playwright-core");
			chromium.launch({ executablePath: process.argv[2] }).then(async (browser) => {
				const page = await browser.newPage();
				await page.goto(process.argv[3]);
				console.log(await page.title(), await page.textContent("h1"));
				await browser.close();
			})' >visit.js`,
		script: `node visit.js "$(command -v chromium)" https://packages.test$SPARE/page.html`,
	})
}

func TestMavenDownloads(t *testing.T) {
	needServer(t)
	compare(t, "mvn /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin", job{
		name: "plugins", setup: route + strings.Replace(mavenProject, "file://", "https://packages.test", 1),
		script:   "mvn -B -q -s settings.xml -Dmaven.repo.local=/tmp/$$ compile; rm -r /tmp/$$; java -cp target/classes App",
		volatile: []string{"target/maven-status/**"},
	})
}

func TestGradle(t *testing.T) {
	needServer(t)
	compare(t, "gradle /usr/share/maven-repo/commons-io/commons-io/debian", job{
		name: "dependency", ignored: []string{".gradle/**"},
		setup: route + `echo 'repositories { maven { url "https://packages.test/usr/share/maven-repo" } }
			configurations { wanted }
			dependencies { wanted "commons-io:commons-io:debian" }
			task fetch(type: Copy) { from configurations.wanted; into "lib" }' >build.gradle`,
		// Debian's build prints the stack of whichever thread looks for a file.
		script: "log=$(GRADLE_USER_HOME=$HOME/.gradle gradle -q --no-daemon fetch 2>&1) || echo \"$log\"; ls lib/*.jar",
	})
}

func TestCargoDownloads(t *testing.T) {
	needServer(t)
	compare(t, "cargo /usr/share/cargo/registry/fnv-1.0.7", job{
		name: "registry",
		setup: route + `mkdir -p $SPARE/index/3/f $SPARE/fnv/1.0.7 src .cargo
			tar -czf $SPARE/fnv/1.0.7/download --exclude .cargo-checksum.json -C /usr/share/cargo/registry fnv-1.0.7
			printf '{"name":"fnv","vers":"1.0.7","deps":[],"features":{},"cksum":"%s"}\n' \
				$(sha256sum <$SPARE/fnv/1.0.7/download | cut -c-64) >$SPARE/index/3/f/fnv
			(cd $SPARE/index; echo "{\"dl\": \"$AT\"}" >config.json; git init -q; git add .
				git -c user.name=Test -c user.email=test@example.test commit -qm index; git clone -q --bare . ../index.git)
			printf '[registries.local]\nindex = "%s"\n' $AT/index.git >.cargo/config.toml; touch src/lib.rs
			printf '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\nfnv = { version = "1", registry = "local" }\n' >Cargo.toml`,
		script: "cargo fetch -q; ls ~/.cargo/registry/cache/*",
	})
}

func TestRegistriesAreLearnedFromTheTools(t *testing.T) {
	t.Parallel()
	h := newUser(t, "curl node ruby pnpm uv")
	h.Env = append(h.Env, "PATH="+rig.Program("")+":"+toolsDir()+"/bin:"+toolsDir()+"/web/node_modules/.bin:/usr/bin:/bin")
	h.Write(h.User+"/.yarnrc", `registry "https://yarn.test/"`+"\n")
	h.Write(h.User+"/.config/pnpm/config.yaml", "registry: https://pnpm.test/\n")
	h.Write(h.User+"/.config/uv/uv.toml", "[[index]]\nurl = \"https://uv.test/simple\"\n")
	h.Write(h.User+"/.gemrc", ":sources:\n- https://gems.test/\n")
	// The suite's network has no such hosts, so a request that is allowed ends in 502.
	got := h.Run("run", "--", "sh", "-c", `for tool in yarn pnpm uv gems other; do
		curl -so /dev/null -w "$tool %{http_code}, " https://$tool.test/; done`)
	if want := "yarn 502, pnpm 502, uv 502, gems 502, other 403, "; got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestVite(t *testing.T) {
	t.Parallel()
	h := newUser(t, "node")
	h.Write("index.html", `<script type="module" src="/main.js"></script>`)
	h.Write("main.js", "console.log(import.meta.env.MODE)\n")
	get := func() (string, error) {
		resp, err := http.Get("http://localhost:5173/main.js")
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
	// serve returns the script as a browser gets it, once ready has returned.
	serve := func(ready func(), command ...string) (body string) {
		command = append(command, "env", "OPENSSL_CONF=/dev/null", toolsDir()+"/node22/bin/node", toolsDir()+"/web/node_modules/.bin/vite")
		cmd := h.Command(command[0], command[1:]...)
		wait := h.Start(cmd)
		ready()
		rig.Eventually(t, "the server answers", func() bool {
			body, _ = get()
			return body != ""
		})
		rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		wait()
		return body
	}
	outside := serve(func() {}, "env")
	inside := serve(func() {
		question := h.Pending()
		if _, err := get(); err == nil {
			t.Error("the server answered outside before it was published")
		}
		h.OK("approve", question.ID)
	}, "agentctl", "run", "--read", toolsDir(), "--")
	if inside != outside || !strings.Contains(inside, "development") {
		t.Errorf("got %q from inside, want %q", inside, outside)
	}
}
