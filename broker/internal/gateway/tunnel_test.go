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
	"time"

	"agentctl/broker/api"
)

// greeter speaks first, and then echoes.
func greeter(greeting string) func(net.Conn) {
	return func(c net.Conn) {
		_, _ = io.WriteString(c, greeting)
		_, _ = io.Copy(c, c)
	}
}

// hastyServer answers as soon as it has the request's headers, and hangs up.
func hastyServer(stream string) func(net.Conn) {
	return func(c net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(c))
		fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n%s", len(stream), stream)
		closeWrite(c)
		time.Sleep(5 * time.Millisecond)
	}
}

func (c rawConn) finish(text string) string {
	_, _ = io.WriteString(c, text)
	closeWrite(c.Conn)
	all, _ := io.ReadAll(c)
	return string(all)
}

func TestATunnelledHostShowsItsOwnCertificateAndIsUnmeasured(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.configure(`"tunnel": ["*.allowed.example", "other.example", "api.anthropic.com"]`)
	handshake := func(target, name string) (issuer string, err error) {
		conn, resp := l.connect(target)
		if resp.StatusCode != http.StatusOK {
			return "", errors.New(resp.Status)
		}
		client := tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
		if err := client.Handshake(); err != nil {
			return "", err
		}
		return client.ConnectionState().PeerCertificates[0].Issuer.CommonName, nil
	}
	ours := must(handshake("allowed.example:443", "allowed.example"))
	if must(handshake("pinned.allowed.example:443", "pinned.allowed.example")) == ours || !l.lastDecision().Unmeasured {
		t.Errorf("the tunnel was inspected: %+v", l.lastDecision())
	}
	if must(handshake("api.anthropic.com:443", "api.anthropic.com")) != ours {
		t.Error("a model host was tunnelled")
	}
	if _, err := handshake("pinned.allowed.example:443", "other.example"); err == nil {
		t.Error("a tunnel carried a handshake for another name")
	}
	if _, err := handshake("other.example:443", "other.example"); err == nil {
		t.Error("marking a host as tunnelled allowed it")
	}
}

func TestARouteCarriesARawProtocolWhoeverSpeaksFirst(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.listen(5432, greeter(""))
	l.listen(3306, greeter("hello\n"))
	l.configure(`"routes": [{"host": "db.example", "address": "127.0.0.1"}]`)
	conn, _ := l.connect("db.example:5432")
	if got := conn.finish("\x00\x00\x00\x08query"); got != "\x00\x00\x00\x08query" || !l.lastDecision().Unmeasured {
		t.Errorf("got %q", got)
	}
	conn, _ = l.connect("db.example:3306")
	must(conn.ReadString('\n'))
	l.run.End(errors.New("revoked"))
	if _, err := conn.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("after the run: %v", err)
	}
}

func TestWaitingDoesNotGetARequestPastInspection(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.ports[8080] = l.ports[80]
	l.configure(`"routes": [{"host": "app.example", "address": "127.0.0.1:8080"}]`)
	conn, _ := l.connect("app.example:8080")
	for !l.lastDecision().Unmeasured {
		time.Sleep(10 * time.Millisecond)
	}
	resp := conn.ask("GET /" + newSecret() + " HTTP/1.1\r\nHost: app.example\r\n\r\n")
	if resp.StatusCode != http.StatusForbidden || len(l.take()) > 0 {
		t.Error(resp.Status)
	}
}

func TestAnAllowedHostIsTunnelledToForSSHOnly(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(allowHost + `, {"match": {"ref": "*"}, "decision": "allow"}`)
	l.listen(22, greeter("SSH-2.0-server\r\n"))
	l.listen(7999, greeter("SSH-2.0-server\r\n"))
	l.listen(25, greeter("220 mail\r\n"))
	for target, ssh := range map[string]bool{"allowed.example:22": true, "allowed.example:7999": true, "allowed.example:25": false, "api.anthropic.com:7999": false} {
		conn, _ := l.connect(target)
		if got := conn.finish("SSH-2.0-client\r\n"); ssh != (got == "SSH-2.0-server\r\nSSH-2.0-client\r\n") || !ssh && got != "" {
			t.Errorf("%s: %q", target, got)
		}
	}
	conn, _ := l.connect("allowed.example:25")
	if got := conn.finish("HELO\r\n"); strings.Contains(got, "mail") {
		t.Errorf("another protocol got through: %q", got)
	}
}
