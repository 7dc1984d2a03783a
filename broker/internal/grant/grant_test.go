package grant

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/netaddr"
	"agentctl/broker/scan"
	_ "agentctl/tests/support/seeded"
)

const host = "api.example.com"

type fixture struct {
	t       *testing.T
	table   *Table
	secret  api.Secret
	holder  Holder
	records atomic.Int64
	ended   chan error
}

func setUp(t *testing.T, info api.SecretInfo) *fixture {
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	if err != nil {
		t.Fatal(err)
	}
	info.Name, info.Hosts = "TOKEN", []string{host}
	f := &fixture{t: t, table: NewTable([]byte("key")), secret: api.Secret{SecretInfo: info, Value: rand.Text()}, ended: make(chan error, 8)}
	f.holder = Holder{Context: t.Context(), Secrets: scanner.NewSession(nil), Record: func(string, string) error { f.records.Add(1); return nil }}
	f.table.Sync([]api.Secret{f.secret}, true)
	return f
}

func (f *fixture) forTask(direct bool) (*Set, error) {
	return f.table.ForTask(f.holder, []Terms{{f.secret.SecretInfo, f.secret.SecretScope}}, nil, direct, func(cause error) { f.ended <- cause })
}

func taskWith(t *testing.T, scope api.SecretScope) (*fixture, *Set, string) {
	f := setUp(t, api.SecretInfo{SecretScope: scope})
	set, err := f.forTask(false)
	if err != nil {
		t.Fatal(err)
	}
	return f, set, set.Env(true)["TOKEN"]
}

func get(standIn string) Request {
	return Request{
		Target: netaddr.Target{Host: host, Port: 443}, TLS: true, Method: "GET", Path: "/v1/x", Fetches: true,
		Header: http.Header{"Authorization": {"Bearer " + standIn}},
	}
}

// send returns the header as it would go upstream.
func send(set *Set, r Request) (string, action.Mark, error) {
	use, err := set.match(r)
	if err == nil {
		err = use.Attach(&Outgoing{Request: &http.Request{Header: r.Header}}, func(context.Context) {})
	}
	var sent strings.Builder
	_ = r.Header.Write(&sent)
	return sent.String(), use.Mark, err
}

func TestValueGoesOnlyWithinItsScope(t *testing.T) {
	f, set, standIn := taskWith(t, api.SecretScope{Paths: []string{"/v1"}, Methods: []string{"GET"}})
	if sent, mark, err := send(set, get(standIn)); err != nil || mark != action.Granted || !strings.Contains(sent, "Bearer "+f.secret.Value) {
		t.Fatalf("in scope: sent %q, %q, %v", sent, mark, err)
	}
	for name, change := range map[string]func(*Request){
		"another host":    func(r *Request) { r.Target.Host = "example.com" },
		"a subdomain":     func(r *Request) { r.Target.Host = "x." + host },
		"another port":    func(r *Request) { r.Target.Port = 8443 },
		"no TLS":          func(r *Request) { r.TLS, r.Routed = false, true },
		"another method":  func(r *Request) { r.Method = "POST" },
		"another path":    func(r *Request) { r.Path = "/v10" },
		"method override": func(r *Request) { r.Header.Set("X-HTTP-Method-Override", "DELETE") },
		"another header":  func(r *Request) { r.Header = http.Header{"User-Agent": {standIn}} },
		"another run's":   func(r *Request) { _, _, other := taskWith(t, api.SecretScope{}); *r = get(other) },
	} {
		r := get(standIn)
		change(&r)
		if sent, _, _ := send(set, r); strings.Contains(sent, f.secret.Value) {
			t.Errorf("%s: the value was sent", name)
		}
	}
}

func TestBasicAndNamedHeaders(t *testing.T) {
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))
	}
	f, set, standIn := taskWith(t, api.SecretScope{})
	r := get("")
	r.Header = http.Header{"Authorization": {basic(standIn)}, "X-Api-Key": {standIn}}
	if _, _, err := send(set, r); err != nil || r.Header.Get("Authorization") != basic(f.secret.Value) || r.Header.Get("X-Api-Key") != f.secret.Value {
		t.Errorf("sent %v", r.Header)
	}
	f, set, standIn = taskWith(t, api.SecretScope{Header: "X-Own"})
	r = get(standIn)
	r.Header.Set("X-Own", standIn)
	if _, _, err := send(set, r); err != nil || r.Header.Get("Authorization") != "Bearer "+standIn || r.Header.Get("X-Own") != f.secret.Value {
		t.Errorf("sent %v", r.Header)
	}
}

func TestPathsAreJudgedAsAnyServerMightReadThem(t *testing.T) {
	for p, want := range map[string]bool{
		"/v1": true, "/v1/": true, "/v1/a/../b": true, "/./v1/a": true, "/%761/a": true, "/v1/@s%2fp": true,
		"/v1/a...b%20": true, "/v1/100%25": true, "/v1//a": true,
		"/v10": false, "/V1": false, "/v1/../x": false, "/x/../v1": false, "/v1/%2e%2E/x": false, "/v1/..%2fx": false,
		"/v1/%252e%252e/x": false, "/v1/..;/x": false, `/v1/..\x`: false, "/v1%2fa": false, "//v1": false, "*": false,
		"/v1/a%2Fb/../..": false, "/v1//../x": false, "/v1/%25zz/%252e%252e/%252e%252e": false, "/v1/..%00/x": false,
	} {
		if within("/v1", p) != want {
			t.Errorf("%s: within is %v", p, !want)
		}
	}
}

func TestNoReadingOfAnAcceptedPathLeavesThePrefix(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"/", "/", "a", ".", "..", "%2e", "%2F", "%252e", `\`, "%5c", "v1"})
	rapid.Check(t, func(t *rapid.T) {
		p := "/v1/" + strings.Join(rapid.SliceOfN(pieces, 0, 10).Draw(t, "path"), "")
		if !within("/v1", p) {
			return
		}
		for reading, i := p, 0; i < 3; i++ {
			for _, r := range []string{reading, strings.ReplaceAll(reading, `\`, "/")} {
				if !strings.HasPrefix(path.Clean(r)+"/", "/v1/") {
					t.Fatalf("%s can be read as %s", p, path.Clean(r))
				}
			}
			reading, _ = url.PathUnescape(reading)
		}
	})
}

func TestQuotasHoldExactlyUnderConcurrency(t *testing.T) {
	for _, scope := range []api.SecretScope{{Requests: 10}, {Connections: 10}} {
		f, set, standIn := taskWith(t, scope)
		var passed atomic.Int64
		var clients sync.WaitGroup
		for range 64 {
			clients.Go(func() {
				r := get(standIn)
				r.Conn = new(net.TCPConn)
				if sent, _, _ := send(set, r); strings.Contains(sent, f.secret.Value) {
					passed.Add(1)
				}
			})
		}
		clients.Wait()
		if passed.Load() != 10 || f.records.Load() != 1+10 {
			t.Errorf("%+v: %d passed, with %d records", scope, passed.Load(), f.records.Load())
		}
	}
}

func TestNoReleaseWithoutItsRecord(t *testing.T) {
	f, set, standIn := taskWith(t, api.SecretScope{})
	set.holder.Record = func(string, string) error { return errors.New("disk full") }
	if sent, _, err := send(set, get(standIn)); err == nil || strings.Contains(sent, f.secret.Value) {
		t.Errorf("sent %q, %v", sent, err)
	}
	f.holder = set.holder
	if _, err := f.forTask(true); err == nil {
		t.Error("a direct task got its value")
	}
}

func TestGrantEndsWithItsSecretOrItsTime(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"lock":    func(f *fixture) { f.table.Sync(nil, false); f.table.Sync([]api.Secret{f.secret}, true) },
		"removal": func(f *fixture) { f.table.Sync(nil, true) },
		"change":  func(f *fixture) { f.table.Sync([]api.Secret{{SecretInfo: f.secret.SecretInfo, Value: "new"}}, true) },
		"expiry":  func(*fixture) { time.Sleep(time.Minute + 1) },
	} {
		synctest.Test(t, func(t *testing.T) {
			f, set, standIn := taskWith(t, api.SecretScope{LifetimeSecs: 60})
			r := get(standIn)
			decided, _ := set.match(r)
			end(f)
			synctest.Wait()
			if decided.Attach(&Outgoing{Request: &http.Request{Header: r.Header}}, func(context.Context) {}) == nil || r.Header.Get("Authorization") != "Bearer "+standIn || len(f.ended) != 1 {
				t.Errorf("%s: sent %v; the task was told %d times", name, r.Header, len(f.ended))
			}
		})
	}
}

func TestTaskGetsOnlyTheScopeThatWasApproved(t *testing.T) {
	f := setUp(t, api.SecretInfo{})
	moved := f.secret
	moved.Hosts = []string{"example.com"}
	f.table.Sync([]api.Secret{moved}, true)
	if _, err := f.forTask(false); err == nil {
		t.Error("the secret was granted for a host that nobody saw")
	}
}

func TestLoginReadsFreelyAndAsksToWrite(t *testing.T) {
	f := setUp(t, api.SecretInfo{Login: api.LoginGH})
	set := f.table.ForRun(f.holder, nil, nil)
	standIn := set.Env(true)["TOKEN"]
	if sent, mark, _ := send(set, get(standIn)); mark != action.Granted || !strings.Contains(sent, f.secret.Value) {
		t.Errorf("a read is %q", mark)
	}
	write, disguised := get(standIn), get(standIn)
	write.Method, write.Fetches = "POST", false
	disguised.Header.Set("X-HTTP-Method-Override", "DELETE")
	for _, r := range []Request{write, disguised} {
		if use, _ := set.match(r); use.Mark != action.OutsideGrant {
			t.Errorf("a write is %q", use.Mark)
		}
	}
}

func TestOtherSecretsAreNoRunsLogin(t *testing.T) {
	f := setUp(t, api.SecretInfo{})
	if env := f.table.ForRun(f.holder, nil, nil).Env(false); len(env) > 0 {
		t.Errorf("a run got %v", env)
	}
}

func TestProviderKeyGoesToItsProviderOnlyAlsoFromANestedRun(t *testing.T) {
	f, key := setUp(t, api.SecretInfo{}), rand.Text()
	launch := func(value string, parent *Set) (*Set, string) {
		set := f.table.ForRun(f.holder, []api.ProviderKey{{Provider: "anthropic", Variable: "KEY", Value: value}}, parent)
		return set, set.Env(true)["KEY"]
	}
	parent, standIn := launch(key, nil)
	if _, again := launch(key, nil); again != standIn || strings.Contains(standIn, key) {
		t.Errorf("stand-ins are %q and %q", standIn, again)
	}
	child, childStandIn := launch(standIn, parent)
	for provider, want := range map[string]bool{"anthropic": true, "openai": false, "": false} {
		r := get(childStandIn)
		r.Provider = provider
		if sent, _, _ := send(child, r); strings.Contains(sent, key) != want {
			t.Errorf("provider %q: sent %q", provider, sent)
		}
	}
}
