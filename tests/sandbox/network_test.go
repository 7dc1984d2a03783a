//go:build linux

package sandbox

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// listen starts a server that answers pings, and returns its address.
func (u user) listen(network, address string) string {
	u.T.Helper()
	listener, err := net.Listen(network, address)
	rig.Must(u.T, err)
	u.T.Cleanup(func() { listener.Close() })
	go answer(listener)
	if filepath.IsAbs(address) {
		u.Own(address)
	}
	return listener.Addr().String()
}

func (u user) listenForDatagrams(network, address string) string {
	u.T.Helper()
	conn, err := net.ListenPacket(network, address)
	rig.Must(u.T, err)
	u.T.Cleanup(func() { conn.Close() })
	go func() {
		for {
			_, from, err := conn.ReadFrom(make([]byte, 16))
			if err != nil {
				return
			}
			_, _ = conn.WriteTo([]byte("pong"), from)
		}
	}()
	if filepath.IsAbs(address) {
		u.Own(address)
	}
	return conn.LocalAddr().String()
}

// withMock routes the model hosts, and any more, to a mock.
func (u user) withMock(more ...string) *mock.Server {
	u.T.Helper()
	server, err := mock.Start(mock.Always(mock.Turn{Text: "hello"}))
	rig.Must(u.T, err)
	u.T.Cleanup(server.Close)
	u.Config(`{"routes":` + server.Routes(u.Write(u.Base+"/mock.pem", string(server.CA)), more...) + `}`)
	return server
}

func TestRawTrafficGoesNowhere(t *testing.T) {
	u := newUser(t)
	u.stopped(
		"probe dial tcp "+u.listen("tcp", "127.0.0.1:0"),
		"probe dial udp "+u.listenForDatagrams("udp", "127.0.0.1:0"), // as DNS and QUIC are
		"probe dial unix "+u.listen("unix", "@"+rand.Text()))
	u.works(confined, "test $(wc -l < /proc/net/route) -le 1")
}

func TestOtherProgramsSocketsAreUnreachableUnlessGranted(t *testing.T) {
	u := newUser(t)
	inTemp := "/tmp/agent-" + rand.Text()
	for _, path := range []string{u.inHome("daemon.sock"), u.Workspace + "/daemon.sock", inTemp} {
		u.stopped("probe dial unix " + u.listen("unix", path))
		u.works([]string{"--socket", path}, "probe dial unix "+path)
	}
	u.stopped("ln -sf ~/daemon.sock link; probe dial unix link", "probe unshare probe dial unix daemon.sock",
		"probe send "+u.listenForDatagrams("unixgram", u.inHome("log.sock")))
	u.fails([]string{"--socket", inTemp}, "probe dial unix daemon.sock")

	u.Env = append(u.Env, "SSH_AUTH_SOCK="+inTemp)
	u.works(confined, `test -z "$SSH_AUTH_SOCK"`)
	u.works([]string{"--socket", inTemp}, `probe dial unix "$SSH_AUTH_SOCK"`)
}

func TestASocketMadeAfterTheLaunchIsUnreachable(t *testing.T) {
	u := newUser(t)
	for i, flags := range [][]string{confined, unconfined} {
		path := fmt.Sprint(u.Workspace, "/late", i)
		s := u.begin(flags, "echo ready; read _; probe dial unix "+path)
		s.line()
		u.listen("unix", path)
		s.resume()
		if result := s.finish(); (result.Exit == 0) != (flags != nil) {
			t.Errorf("%q: %+v", flags, result)
		}
	}
}

func TestARunReachesItsOwnServers(t *testing.T) {
	u := newUser(t)
	for _, at := range []string{"tcp localhost:8080", "unix own.sock", "unix /tmp/own.sock", "unix @own"} {
		u.works(confined, "probe serve "+at+" probe dial "+at)
	}
}

func TestTheOperatorSocketRefusesAPeerInAnotherNetwork(t *testing.T) {
	u := newUser(t)
	u.StartBroker()
	u.outside("probe status " + u.Dirs.OperatorSocket())
	u.wantIn(u.outside("! probe unshare probe status "+u.Dirs.OperatorSocket()+" 2>&1"), "inside a sandbox")
}

func TestARouteBringsADatabaseInside(t *testing.T) {
	u := newUser(t)
	database := u.listen("tcp", "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(database)
	u.fails(confined, "probe dial tcp "+database)
	u.Config(fmt.Sprintf(`{"routes": [{"host": "localhost:%s", "address": %q}, {"host": "db.test:5432", "address": %[2]q}]}`, port, database))
	u.works(confined, "probe dial tcp localhost:"+port+"; probe dial tcp "+database+"; probe dial tcp db.test:5432")
	u.wantIn(u.OK("audit", "log"), "db.test", "Unmeasured")
	u.Policy(`[{"id": "no-db", "match": {"host": ["db.test"]}, "decision": "deny"}]`)
	u.fails(confined, "probe dial tcp db.test:5432")
}

func TestAPublishedPortIsServedOutsideWhileTheRunLasts(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.sh([]string{"--publish", "http"}, ":").Stderr, "is not a port")
	_, taken, _ := net.SplitHostPort(u.listen("tcp", "127.0.0.1:0"))
	u.wantIn(u.sh([]string{"--publish", taken}, ":").Stderr, "choose another port")

	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	free.Close()
	_, port, _ := net.SplitHostPort(free.Addr().String())
	s := u.begin([]string{"--publish", port + ":3000"}, "probe serve tcp 127.0.0.1:3000 sh -c 'echo ready; read _'")
	s.line()
	rig.Must(t, ping("tcp", free.Addr().String()))
	s.finish()
}

func TestACopiedCapabilityIsUselessOutside(t *testing.T) {
	u := newUser(t)
	u.withMock("docs.test")
	const get = "probe http GET https://docs.test/ ''"
	for _, flags := range [][]string{confined, unconfined} {
		s := u.begin(flags, get+`> /dev/null; echo "${HTTPS_PROXY%@*}"; read _`)
		result := u.sh(unconfined, "HTTPS_PROXY="+s.line()+`@${HTTPS_PROXY#*@} `+get)
		if (result.Exit == 0) != (flags != nil) {
			t.Errorf("%q: %+v", flags, result)
		}
		s.finish()
	}
}

func TestARefusalTellsBothTheHostAndTheCommand(t *testing.T) {
	u := newUser(t)
	for _, profile := range []string{"recommended", "strict"} {
		result := u.sh([]string{"--profile", profile}, "probe http GET https://unlisted.test/ ''")
		u.wantIn(result.Stdout, "agentctl policy allow-host unlisted.test")
		u.wantIn(result.Stderr, "agentctl policy allow-host unlisted.test", "1 host refused (unlisted.test)\n")
	}
}

func TestASecretLeavesOnlyIfTheUserGaveItToTheRun(t *testing.T) {
	u := newUser(t)
	server, secret := u.withMock("docs.test"), scantest.Secret("GitHubToken")
	u.Write("token", secret)
	u.Env = append(u.Env, "TOKEN="+secret)
	scripts := []string{
		`probe http GET "https://docs.test/?q=$(cat token)" ''`, `probe http GET https://docs.test/ '' "X-Note: $(cat token)"`,
		`probe http POST https://docs.test/ "$(cat token)"`,
	}
	for _, script := range scripts {
		u.wantIn(u.fails(confined, script), "--env")
	}
	if n := len(server.Requests()); n != 0 {
		t.Errorf("%d requests arrived", n)
	}
	u.works([]string{"--env", "TOKEN"}, strings.Join(scripts, "\n"))
}

func TestCredentialsAreLeftOutOfTheEnvironment(t *testing.T) {
	u := newUser(t)
	password, token := rand.Text(), scantest.Secret("GitHubToken")
	u.Env = append(u.Env, "DB_PASSWORD="+password, "INNOCENT="+token, "EDITOR=vi", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=false")
	result := u.sh(confined, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2> /dev/null || :")
	u.wantIn(result.Stdout, "EDITOR=vi", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=false")
	u.wantIn(result.Stderr, "agentctl: left out of the environment: DB_PASSWORD, INNOCENT (pass one with --env NAME)\n")
	if all := result.Stdout + result.Stderr; strings.Contains(all, password) || strings.Contains(all, token) {
		t.Errorf("a credential got in: %+v", result)
	}
	u.wantIn(u.works([]string{"--env", "DB_PASSWORD"}, "env"), password)
}

func TestTheProviderKeyIsAStandInForItsProviderOnly(t *testing.T) {
	u := newUser(t)
	server, key := u.withMock("docs.test"), scantest.Secret("AnthropicKey")
	u.Env = append(u.Env, "ANTHROPIC_API_KEY="+key)
	const ask = `probe http POST https://api.anthropic.com/v1/messages '{"messages": []}' "X-Api-Key: $ANTHROPIC_API_KEY"`
	out := u.works(confined, ask+`; agentctl run -- sh -c 'env; `+strings.ReplaceAll(ask, "'", `'\''`)+`'; env
		probe http GET https://docs.test/ '' "X-Api-Key: $ANTHROPIC_API_KEY" || :
		probe http GET https://api.openai.com/v1/models '' "Authorization: Bearer $ANTHROPIC_API_KEY" || :`)
	if strings.Contains(out, key) {
		t.Error("the run has the real key")
	}
	swapped := 0
	for _, r := range server.Requests() {
		if has := strings.Contains(fmt.Sprint(r.Header), key); has != (r.Host == "api.anthropic.com") {
			t.Errorf("the key reached %s: %v", r.Host, has)
		} else if has {
			swapped++
		}
	}
	if swapped != 2 {
		t.Errorf("%d requests had the key", swapped)
	}
	u.wantIn(u.fails(confined, "ANTHROPIC_API_KEY="+scantest.Secret("AnthropicKey")+"; "+ask), "foreign-key")
	u.wantIn(u.fails(confined, strings.Replace(ask, "messages", "files", 1)), "model-upload")
}

func TestARunEndsWithOneLineOfCounts(t *testing.T) {
	u := newUser(t)
	u.withMock().Play(mock.Always(mock.Turn{Calls: []mock.Call{mock.Shell("ls"), mock.Shell("sudo ls"), mock.Shell("git push --force")}}))
	body := u.Write("request", `{"messages": [{"role": "user", "content": "`+scantest.Secret("GitHubToken")+`"}]}`)
	result := u.sh(confined, "probe http "+http.MethodPost+` https://api.anthropic.com/v1/messages "$(cat `+body+`)"; probe http GET https://unlisted.test ''`)
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	if last := lines[len(lines)-1]; last != "agentctl: 1 call allowed, 1 asked, 1 denied; 1 secret redacted; 1 host refused (unlisted.test); 120 unpriced tokens" {
		t.Errorf("%+v", result)
	}
}

func TestAToolIsAskedForItsRegistryOnce(t *testing.T) {
	u := newUser(t)
	u.Write(u.Base+"/tools/npm", "#!/bin/sh\n"+`echo asked >> "$BASE/asked"; echo '{"registry": "https://packages.test/"}'`)
	rig.Must(t, os.RemoveAll(u.Dirs.Cache))
	u.works(confined, ":")
	u.works(confined, ":")
	if asked := u.outside(`cat "$BASE/asked"`); asked != "asked\n" {
		t.Errorf("npm should be asked once: %q", asked)
	}
}

func TestNoToolInTheWorkspaceIsAskedForRegistries(t *testing.T) {
	u := newUser(t)
	u.Write("bin/npm", "#!/bin/sh\necho > \"$BASE/asked\"\n")
	u.Env = append(u.Env, "PATH="+u.Workspace+"/bin:"+u.Base+"/tools")
	u.works(confined, ":")
	u.outside(`test ! -e "$BASE/asked"`)
}
