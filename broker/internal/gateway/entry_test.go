package gateway

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
)

func TestAChallengedClientCanRetryOnTheSameSocket(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	conn := l.open()
	for _, wrong := range []string{"", l.run.ID, l.run.Token} {
		resp := conn.ask(connectRequest("api.anthropic.com:443", wrong))
		_, _ = io.Copy(io.Discard, resp.Body)
		if resp.StatusCode != http.StatusProxyAuthRequired || !strings.HasPrefix(resp.Header.Get("Proxy-Authenticate"), "Basic") {
			t.Fatalf("with %q: %s %v", wrong, resp.Status, resp.Header)
		}
	}
	if resp := conn.ask(connectRequest("api.anthropic.com:443", l.run.Capability)); resp.StatusCode != http.StatusOK {
		t.Fatal(resp.Status)
	}
}

func TestACapabilityWorksOnlyOnItsOwnListener(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	own := must(net.Listen("tcp", "127.0.0.1:0"))
	confined := l.newRun(api.RunSpec{}, core.Origin{Gateway: own.Addr().String()})
	go l.gateway.Serve(own, confined)
	shared := l.address
	for _, c := range []struct {
		address, capability string
		want                int
	}{
		{shared, confined.Capability, 407}, {confined.Gateway, l.run.Capability, 407}, {confined.Gateway, confined.Capability, 200},
	} {
		l.address = c.address
		if resp := l.open().ask(connectRequest("api.anthropic.com:443", c.capability)); resp.StatusCode != c.want {
			t.Errorf("%+v: %s", c, resp.Status)
		}
	}
}

func TestABaseURLTakesTheCapabilityAnywhereAndNeverSendsItOn(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	capability, base, proxied := l.run.Capability, "http://"+l.address, l.client
	l.client = &http.Client{Transport: &http.Transport{}}
	for _, c := range []struct {
		url     string
		headers []string
	}{
		{url: base + "/" + capability + "/anthropic/v1/a%2Fb?beta=true"},
		{url: "http://run:" + capability + "@" + l.address + "/anthropic/v1/a%2Fb?beta=true"},
		{url: base + "/anthropic/v1/a%2Fb?key=" + capability + "&beta=true"},
		{base + "/anthropic/v1/a%2Fb?beta=true", []string{"X-Api-Key", capability}},
		{base + "/anthropic/v1/a%2Fb?beta=true", []string{"Authorization", "Bearer " + capability, capabilityHeader, capability}},
		{base + "/anthropic/v1/a%2Fb?beta=true", []string{"Proxy-Authorization", basic("run", capability)}},
	} {
		got := l.passed(l.post(c.url, conversation("HTTPS_PROXY holds "+capability), c.headers...))
		if got.Host != "api.anthropic.com" || got.RequestURI != "/v1/a%2Fb?beta=true" || strings.Contains(fmt.Sprint(got.Header, got.body), capability) {
			t.Errorf("%+v arrived as %s %s %v %s", c, got.Host, got.RequestURI, got.Header, got.body)
		}
	}
	if r := l.post(base+"/openai/v1/responses", "{}", "Authorization", "Bearer other"); r.StatusCode != http.StatusUnauthorized || len(l.take()) > 0 {
		t.Errorf("without the capability: %s", r.Status)
	}
	l.client = proxied
	if got := l.passed(l.get(base + "/gemini/v1beta/models")); got.Host != "generativelanguage.googleapis.com" {
		t.Errorf("through the proxy, it went to %s", got.Host)
	}
	if strings.Contains(l.chain(), capability) {
		t.Error("the chain holds the capability")
	}
}

func TestAnUnlistedHostIsRefusedBeforeItIsResolved(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	for _, address := range []string{"https://other.example/", "http://other.example/"} {
		l.stopped(l.get(address), "agentctl policy allow-host other.example")
	}
	if _, resp := l.connect("other.example:22"); resp.StatusCode != http.StatusForbidden || !strings.Contains(resp.Status, "agentctl approve") {
		t.Errorf("a tunnel got %s", resp.Status)
	}
	l.stopped(l.post("https://docs.example/", "x"), "docs.example")
	if len(l.resolved) > 0 {
		t.Errorf("resolved %q", l.resolved)
	}
	l.passed(l.get("https://Docs.Example.:443/"))
}

func TestPolicyCannotOpenPrivateAddresses(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(`{"id": "any", "match": {"host": ["*"]}, "decision": "allow"}`)
	for _, host := range []string{"10.0.0.5", "0xa000005", "[::ffff:10.0.0.5]", "inside.example"} {
		l.stopped(l.get("http://"+host+"/"), `to "routes" in config.json`)
	}
	l.stopped(l.get("http://169.254.169.254/"), "never reached")
	if _, resp := l.connect("10.0.0.5:443"); resp.StatusCode != http.StatusForbidden {
		t.Errorf("CONNECT got %s", resp.Status)
	}
	l.configure(`"routes": [{"host": "inside.example", "address": "inside.example:443"}]`)
	l.passed(l.get("https://inside.example/"))
}

func TestConnectHostServerNameAndHostHeaderMustAgree(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.stopped(l.get("https://allowed.example/", "Host", "other.example"), "host-mismatch")
	l.stopped(l.get("https://allowed.example/", "Host", "allowed.example:444"), "host-mismatch")

	conn, _ := l.connect("allowed.example:443")
	if err := tls.Client(conn, &tls.Config{ServerName: "other.example", InsecureSkipVerify: true}).Handshake(); err == nil {
		t.Error("a handshake for another name succeeded")
	}
}

func TestAServerWithTheWrongCertificateIsSentNothing(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.stopped(l.get("https://impostor.allowed.example/"), "does not verify")
}

func TestRequestsArriveAsTheyWereSpelled(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	conn, _ := l.connect("allowed.example:80")
	for _, target := range []string{"/@scope%2fname", "/a%2Fb/../c?x=%2f&y=a+b;z", "//double", "/odd|{chars}%2f", "/empty?"} {
		resp := conn.ask("GET " + target + " HTTP/1.1\r\nHost: allowed.example\r\nConnection: x-hop\r\nX-Hop: 1\r\nX-Kept: 1\r\n\r\n")
		_, _ = io.Copy(io.Discard, resp.Body)
		if got := l.take(); len(got) != 1 || got[0].RequestURI != target || fmt.Sprint(got[0].Header) != "map[X-Kept:[1]]" {
			t.Errorf("%s arrived as %+v", target, got[0].Request)
		}
	}
}

func TestARouteCanLeadToAPlainModelServer(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.configure(`"routes": [{"host": "localhost:11434", "address": "127.0.0.1:80", "provider": "anthropic"},
		{"host": "api.anthropic.com", "address": "http://127.0.0.1:80"}]`)
	secret := newSecret()
	for _, address := range []string{"http://localhost:11434/v1/messages", messagesURL} {
		if got := l.passed(l.post(address, conversation(secret))); got.TLS != nil || !strings.Contains(got.body, "[REDACTED:") {
			t.Errorf("%s: %s", address, got.body)
		}
	}
	l.stopped(l.get("http://localhost:11435/"), "address-guard")
}

func TestStreamsAndIdleConnectionsEndWithTheRun(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	left := make(chan struct{})
	l.handle(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(left)
	})
	idle, _ := l.connect("allowed.example:443")
	stream := bufio.NewReader(must(l.client.Get("https://allowed.example/")).Body)
	must(stream.ReadString('\n'))

	l.run.End(errors.New("revoked"))
	<-left
	if _, err := io.ReadAll(stream); err == nil {
		t.Error("a stream that was cut looked whole")
	}
	if _, err := idle.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("an idle connection: %v", err)
	}
	if _, resp := l.connect("allowed.example:443"); resp.StatusCode != http.StatusProxyAuthRequired {
		t.Errorf("afterwards: %s", resp.Status)
	}
}
