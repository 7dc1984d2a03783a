//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"agentctl/tests/support/rig"
)

// bare starts a script's line that runs the probe with no variable at all.
const bare = `env -i "$(command -v probe)" `

func TestAProgramThatKnowsNoProxyIsServedAllTheSame(t *testing.T) {
	u := newUser(t)
	server := u.withMock("docs.test")
	u.works(confined, bare+"http GET https://docs.test/direct ''")
	u.works(confined, `HTTPS_PROXY="http://${HTTPS_PROXY#*@}" probe http GET https://docs.test/no-password ''`)
	if got := len(server.Requests()); got != 2 {
		t.Errorf("%d requests arrived, want 2", got)
	}
	u.fails(confined, `HTTPS_PROXY="http://run:wrong@${HTTPS_PROXY#*@}" probe http GET https://docs.test/ ''`)
	u.fails(unconfined, `HTTPS_PROXY="http://${HTTPS_PROXY#*@}" probe http GET https://docs.test/ ''`)
	u.wantIn(u.fails(confined, bare+"http GET https://unlisted.test/ ''"), "agentctl policy allow-host unlisted.test")
	u.wantIn(u.fails(confined, bare+"dial tcp docs.example:5432"), "neither HTTP nor TLS")
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func TestDiallingTheUsersPortIsOneQuestionAndAlwaysHoldsForOneWorkspace(t *testing.T) {
	u := newUser(t)
	database := u.listen("tcp", "127.0.0.1:0")
	dial := "probe dial tcp localhost:" + portOf(database)
	s := u.begin(confined, "probe dial tcp "+u.freeAddress()+" || :; for try in 1 2 3; do ! "+dial+"; done 2>&1 | grep -c refused; read _;"+dial)
	if refused := s.line(); refused != "3" {
		t.Errorf("%s of 3 connections were refused", refused)
	}
	questions := u.questions()
	if len(questions) != 1 {
		t.Fatalf("got %+v, want one question", questions)
	}
	u.OK("approve", "--always", questions[0].ID)
	s.resume()
	if result := s.finish(); result.Exit != 0 {
		t.Errorf("want the live run to reach the port, got %+v", result)
	}
	u.works(confined, dial+"; probe dial tcp "+database)
	u.Write(u.inHome("other/file"), "")
	u.Workspace = u.inHome("other")
	u.fails(confined, dial)
}

func (u user) freeAddress() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(u.T, err)
	free.Close()
	return free.Addr().String()
}

func TestARunsOwnServerWinsOverTheUsers(t *testing.T) {
	u := newUser(t)
	theirs, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer theirs.Close()
	go func() {
		if conn, err := theirs.Accept(); err == nil {
			t.Error("the user's server was reached")
			conn.Close()
		}
	}()
	at := theirs.Addr().String()
	u.Config(fmt.Sprintf(`{"routes": [{"host": "localhost:%s", "address": %q}]}`, portOf(at), at))
	// Also by the address that it does not listen on, and once it has stopped.
	u.works(confined, "probe serve tcp "+at+" sh -ec 'probe dial tcp "+at+"; ! probe dial tcp [::1]:"+portOf(at)+"'; ! probe dial tcp "+at)
}

func TestAServerThatStaysIsOneQuestion(t *testing.T) {
	u := newUser(t)
	at := u.freeAddress()
	s := u.begin(confined, "probe serve tcp 127.0.0.1:0 probe serve tcp "+at+" sh -c 'echo ready; read _'")
	s.line()
	question := u.Pending()
	if ping("tcp", at) == nil || len(u.questions()) != 1 {
		t.Errorf("want one question and no answer outside, got %+v", u.questions())
	}
	u.OK("approve", question.ID)
	rig.Eventually(t, "the server answers outside", func() bool { return ping("tcp", at) == nil })
	s.finish()
}

func TestWhyNamesAHostThatAProgramWithNoProxyWasRefused(t *testing.T) {
	u := newUser(t)
	u.fails(confined, bare+"http GET https://unlisted.test/ ''")
	u.wantIn(u.OK("why"), "agentctl policy allow-host unlisted.test")
}

func TestASharedPortReachesAServerThatListensOnlyOnIPv6(t *testing.T) {
	u := newUser(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback:", err)
	}
	defer listener.Close()
	go answer(listener)
	port := portOf(listener.Addr().String())
	u.works([]string{"--port", port}, "probe dial tcp localhost:"+port)
}

// wantClosed requires that the other side ends a connection.
func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	defer conn.Close()
	rig.Must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("want the connection closed with its share, but it is still open")
	}
}

func TestTakingBackAPortClosesItsConnections(t *testing.T) {
	u := newUser(t)
	database, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer database.Close()
	port, published := portOf(database.Addr().String()), u.freeAddress()
	shares := []string{"--port", port, "--publish", portOf(published) + ":3000"}
	s := u.begin(shares, "probe serve tcp 127.0.0.1:3000 sh -c 'probe dial tcp localhost:"+port+" & echo ready; read _'")
	s.line()
	fromRun, err := database.Accept()
	rig.Must(t, err)
	toRun, err := net.Dial("tcp", published)
	rig.Must(t, err)
	rig.Must(t, ping("tcp", published)) // so the connection before it has been taken too
	u.OK(append([]string{"share", "--remove"}, shares...)...)
	wantClosed(t, fromRun)
	wantClosed(t, toRun)
	s.finish()
}

func TestTheSummaryListsWhatTheSandboxRefused(t *testing.T) {
	u := newUser(t)
	u.fails([]string{"--summary", "summary.json"}, "echo x >~/report.txt")
	u.wantIn(u.outside("cat summary.json"), `{"rule":"sandbox","what":"write `+u.inHome("report.txt"))
}
