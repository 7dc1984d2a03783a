package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// A socketTask is a harness that requests a task over the socket, and launches
// it too. The test itself then plays the task's command.
type socketTask struct {
	t        *testing.T
	conn     *rpc.Conn
	asked    api.Waiting
	answered chan error
	started  chan api.RunInfo
	ticket   string
}

func requestOverSocket(t *testing.T, conn *rpc.Conn, dir string) *socketTask {
	s := &socketTask{t: t, conn: conn, answered: make(chan error, 1), started: make(chan api.RunInfo, 1)}
	waiting := make(chan api.Waiting, 1)
	api.TaskWaiting.Serve(conn, func(_ context.Context, w api.Waiting, _ []*os.File) (api.None, error) {
		waiting <- w
		return api.None{}, nil
	})
	api.PinTask.Serve(conn, func(context.Context, api.TaskLaunch, []*os.File) (api.Pin, error) {
		return api.Pin{Argv: []string{"test"}, Dir: dir, Workspace: dir}, nil
	})
	api.StartTask.Serve(conn, func(ctx context.Context, launch api.TaskLaunch, _ []*os.File) (api.TaskExit, error) {
		info, err := api.CreateRun.Call(ctx, conn, api.RunSpec{Workspace: dir, Task: launch.Ticket})
		if err == nil {
			s.ticket = launch.Ticket
			s.started <- info
			<-ctx.Done()
		}
		return api.TaskExit{}, err
	})
	go func() {
		_, err := api.RequestTask.Call(t.Context(), conn, api.TaskSpec{Command: []string{"test"}, Dir: dir, Secrets: []string{"TOKEN"}})
		s.answered <- err
	}()
	select {
	case s.asked = <-waiting:
	case err := <-s.answered:
		t.Fatalf("nobody was asked: %v", err)
	}
	return s
}

func (s *socketTask) execute(conn *rpc.Conn) error {
	_, err := api.ExecuteTask.Call(s.t.Context(), conn, api.Target{ID: s.asked.Task}, os.Stdin, os.Stdout, os.Stderr)
	return err
}

func (s *socketTask) start() api.RunInfo {
	rig.Must(s.t, <-s.answered)
	failed := make(chan error, 1)
	go func() { failed <- s.execute(s.conn) }()
	select {
	case info := <-s.started:
		return info
	case err := <-failed:
		s.t.Fatalf("the task did not start: %v", err)
		return api.RunInfo{}
	}
}

// taskGet makes one request as the task's command, on a connection of its own.
func taskGet(info api.RunInfo, path string) (string, error) {
	proxy, _ := url.Parse(info.Proxy)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(info.CA))
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	req, _ := http.NewRequest(http.MethodGet, "https://"+tokenhost.Bound+path, nil)
	req.Header.Set("Authorization", "Bearer "+info.Env["TOKEN"])
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.Status, resp.Header, string(body), resp.Trailer), err
}

func TestTaskAuthority(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	server := tokenhost.Start(h)
	server.Store("--max-requests", "10")
	operator := h.Operator()
	unlock := func(t *testing.T) {
		_, err := api.Auth.Call(t.Context(), operator, api.Credentials{Passphrase: tokenhost.Passphrase})
		rig.Must(t, err)
	}
	unlock(t)
	approve := func(id string) error {
		_, err := api.Approve.Call(t.Context(), operator, api.Answer{ID: id})
		return err
	}
	request := func(t *testing.T) *socketTask {
		conn := h.Agent()
		t.Cleanup(func() { conn.Close() })
		return requestOverSocket(t, conn, h.Workspace)
	}
	running := func(t *testing.T) (*socketTask, api.RunInfo) {
		task := request(t)
		rig.Must(t, approve(task.asked.Approval))
		return task, task.start()
	}
	nothingLeft := func(t *testing.T) {
		rig.Eventually(t, "no question, approval or run is left", func() bool {
			pending, _ := api.ListPending.Call(t.Context(), operator, api.None{})
			approvals, _ := api.ListApprovals.Call(t.Context(), operator, api.None{})
			runs, _ := api.ListRuns.Call(t.Context(), operator, api.None{})
			return len(pending)+len(approvals)+len(runs) == 0
		})
	}
	denied := func(t *testing.T, what string, err error) {
		t.Helper()
		if !api.Is(err, api.Denied) {
			t.Errorf("%s: got %v, want a denial", what, err)
		}
	}

	t.Run("an echo is scrubbed, and the release was recorded", func(t *testing.T) {
		_, info := running(t)
		reply, err := taskGet(info, "/v1/echo")
		if err != nil || strings.Count(reply, "Bearer [REDACTED:VaultSecret#") != 3 || len(server.Got()) != 1 {
			t.Errorf("got %q, %v", reply, err)
		}
		if !slices.ContainsFunc(h.Records(), func(r audit.Record) bool { return r.Event == audit.EventCredential && r.Host == tokenhost.Bound }) {
			t.Error("the release is not in the chain")
		}
		server.WantNowhere(reply, fmt.Sprint(info))
	})

	t.Run("a public ID takes nothing over", func(t *testing.T) {
		task, other := request(t), h.Agent()
		defer other.Close()
		denied(t, "executing before approval", task.execute(task.conn))
		rig.Must(t, approve(task.asked.Approval))
		denied(t, "executing from elsewhere", task.execute(other))
		_, err := api.FinishTask.Call(t.Context(), other, api.Target{ID: task.asked.Task})
		denied(t, "finishing from elsewhere", err)
		request(t) // the same task from another connection is asked about afresh
		task.start()
		denied(t, "executing twice", task.execute(task.conn))
		for _, ticket := range []string{task.asked.Task, task.asked.Approval, task.ticket} {
			_, err := api.CreateRun.Call(t.Context(), other, api.RunSpec{Workspace: h.Workspace, Task: ticket})
			denied(t, "a run with the ticket "+ticket, err)
		}
	})

	t.Run("reconnecting restores nothing", func(t *testing.T) {
		task := request(t)
		rig.Must(t, errors.Join(approve(task.asked.Approval), <-task.answered))
		task.conn.Close()
		denied(t, "executing", task.execute(h.Agent()))
		nothingLeft(t)
	})

	t.Run("approve racing with close leaves nothing", func(t *testing.T) {
		for range 20 {
			task := request(t)
			go task.conn.Close()
			_ = approve(task.asked.Approval)
			denied(t, "executing", task.execute(h.Agent()))
		}
		nothingLeft(t)
	})

	t.Run("64 clients share a quota of 10", func(t *testing.T) {
		_, info := running(t)
		var clients sync.WaitGroup
		for range 64 {
			clients.Go(func() { _, _ = taskGet(info, "/v1/x") })
		}
		clients.Wait()
		if got := len(server.Got()); got != 10 {
			t.Errorf("%d requests brought the value", got)
		}
	})

	t.Run("an inherited socket is worth nothing", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux names the sender of a message")
		}
		for _, ownerDies := range []bool{false, true} {
			inherited, kill := socketOfAnotherProcess(h)
			id := h.Pending().ID
			if ownerDies {
				kill()
				nothingLeft(t)
			} else {
				rig.Must(t, approve(id))
			}
			rig.Must(t, inherited.SetDeadline(time.Now().Add(20*time.Second)))
			answer, lines := "", bufio.NewScanner(inherited)
			for answer == "" && lines.Scan() {
				if _, rest, ok := strings.Cut(lines.Text(), `"task":"`); ok {
					task, _, _ := strings.Cut(rest, `"`)
					fmt.Fprintf(inherited, `{"jsonrpc":"2.0","id":"stolen","method":"task.execute","params":{"id":%q}}`+"\n", task)
				} else if strings.Contains(lines.Text(), `"stolen"`) {
					answer = lines.Text()
				}
			}
			if os.IsTimeout(lines.Err()) || ownerDies != (answer == "") || !ownerDies && !strings.Contains(answer, "a process other than") {
				t.Errorf("owner died: %v; the answer was %q, %v", ownerDies, answer, lines.Err())
			}
			kill()
			nothingLeft(t)
		}
	})

	for _, ending := range []struct {
		name string
		end  func(*socketTask, api.RunInfo)
	}{
		{"closing", func(task *socketTask, _ api.RunInfo) { task.conn.Close() }},
		{"revoking the approval", func(task *socketTask, _ api.RunInfo) { h.OK("revoke", task.asked.Approval) }},
		{"revoking the run", func(_ *socketTask, info api.RunInfo) { h.OK("revoke", info.ID) }},
		{"changing the secret", func(*socketTask, api.RunInfo) { server.Store("--lifetime", "2s") }},
		{"expiry", func(*socketTask, api.RunInfo) {}}, // of the secret as it was just changed
		{"lock", func(*socketTask, api.RunInfo) {
			waiting := request(t)
			h.OK("lock")
			denied(t, "a task that was pending", <-waiting.answered)
			unlock(t)
		}},
		{"a restart", func(*socketTask, api.RunInfo) { h.KillBroker(); tokenhost.Operate(h, "", "unlock") }},
	} {
		t.Run(ending.name+" ends the grant and its tunnels", func(t *testing.T) {
			task, info := running(t)
			failed := make(chan string, 1)
			go func() { failed <- fmt.Sprint(taskGet(info, "/v1/hang")) }()
			select {
			case <-server.Hanging:
			case why := <-failed:
				t.Fatal("no tunnel was opened: " + why)
			}
			ending.end(task, info)
			select {
			case <-server.Gone:
			case <-time.After(20 * time.Second):
				t.Fatal("the tunnel is still open")
			}
			server.Got()
			if _, _ = taskGet(info, "/v1/x"); len(server.Got()) > 0 {
				t.Error("the grant still works")
			}
			if ending.name == "expiry" {
				server.Store()
			}
		})
	}
}

const socketOwnerVariable = "AGENTCTL_TEST_SOCKET_OWNER"

// socketOfAnotherProcess has a child connect a socket that this process also
// holds, and request a task on it.
func socketOfAnotherProcess(h *rig.Home) (conn net.Conn, kill func()) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	rig.Must(h.T, err)
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	self, _ := os.Executable()
	owner := h.Command(self)
	owner.Env, owner.ExtraFiles = append(owner.Env, socketOwnerVariable+"="+h.Dirs.AgentSocket()), []*os.File{socket}
	wait := h.Start(owner)
	h.Pending()
	conn, err = net.FileConn(socket)
	rig.Must(h.T, err)
	h.T.Cleanup(func() { conn.Close() })
	return conn, sync.OnceFunc(func() { _ = owner.Process.Kill(); wait() })
}

// As that child, the test binary speaks just enough to have a task pending, and
// then reads no more.
func init() {
	path := os.Getenv(socketOwnerVariable)
	if path == "" {
		return
	}
	dir, _ := os.Getwd()
	_ = syscall.Connect(3, &syscall.SockaddrUnix{Name: path}) // the test notices a socket that is not connected
	socket := os.NewFile(3, "socket")
	fmt.Fprintf(socket, `{"jsonrpc":"2.0","method":"hello","params":{"version":%d}}`+"\n", api.Version)
	fmt.Fprintf(socket, `{"jsonrpc":"2.0","id":"a","method":"task.request","params":{"command":["test"],"dir":%q,"secrets":["TOKEN"]}}`+"\n", dir)
	line := make([]byte, 4096)
	n, _ := socket.Read(line)
	call, _ := rpc.Unmarshal[struct {
		ID int `json:"id"`
	}](line[:n])
	fmt.Fprintf(socket, `{"jsonrpc":"2.0","id":%d,"result":{"dir":%q,"workspace":%[2]q}}`+"\n", call.ID, dir)
	time.Sleep(time.Hour)
}
