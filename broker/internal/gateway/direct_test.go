package gateway

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"agentctl/broker/api"
	"agentctl/platform/loopback"
)

// goDirect has the lab's client connect as a program does that a sandbox hands over.
func (l *lab) goDirect() {
	l.client.Transport = &http.Transport{
		TLSClientConfig: l.trust(),
		DialContext: func(_ context.Context, _, target string) (net.Conn, error) {
			conn := l.open().Conn
			request := strings.TrimSuffix(connectRequest(target, l.run.Capability), "\r\n")
			_, err := fmt.Fprintf(conn, "%s%s: %s\r\n\r\n", request, loopback.EntryHeader, loopback.Direct)
			return rawConn{conn, bufio.NewReader(conn)}, err
		},
	}
}

func TestADirectConnectionMeetsTheSameRulesAndAddressGuard(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.goDirect()
	for _, address := range []string{"https://other.example/", "http://other.example:8080/"} {
		l.stopped(l.get(address), "allow-host other.example")
	}
	l.stopped(l.get("http://allowed.example/", "Host", "other.example"), "host-mismatch")
	if len(l.resolved) > 0 {
		t.Errorf("%q were resolved, want no query for a refused name", l.resolved)
	}
	l.passed(l.get("https://allowed.example/"))
	l.rules(`{"match": {"host": "*"}, "decision": "allow"}`)
	l.stopped(l.get("https://inside.allowed.example/"), "address-guard")
	for _, host := range []string{
		"10.0.0.5", "127.0.0.1", "localhost", "[::1]", "169.254.169.254", "[::ffff:10.0.0.5]", "198.18.0.9",
		"metadata.google.internal",
	} {
		if resp, err := l.client.Get("http://" + host + "/"); err == nil {
			resp.Body.Close()
		}
		if last := l.lastDecision(); last.Rule != "address-guard" || len(l.take()) > 0 {
			t.Errorf("%s: the last decision is by %q, want the address guard's", host, last.Rule)
		}
		l.passed(l.get("https://allowed.example/"))
	}
}
