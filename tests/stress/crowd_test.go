//go:build stress && linux

package stress

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/rig"
)

const (
	// agentProgram is the test binary, under the name by which it plays an agent.
	agentProgram   = "./agent"
	requestsPerRun = 500
)

var (
	placeholder = regexp.MustCompile(`\[REDACTED:GitHubToken#\w+\]`)
	approvalID  = regexp.MustCompile(`agentctl approve (\w+)`)
)

// A crowd is the provider of many runs. Each has its own key and its own secret.
type crowd struct {
	t       *testing.T
	approve func(id string)
	members []member
	// Every run waits at each of these for all the others.
	arrived, answered sync.WaitGroup
	requests          atomic.Int64
}

type member struct{ key, secret, placeholder string }

func (c *crowd) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n, err := strconv.Atoi(r.URL.Query().Get("run"))
	if err != nil {
		answerText(w, r)
		return
	}
	c.requests.Add(1)
	data, _ := io.ReadAll(r.Body)
	body, me, neighbour := string(data), &c.members[n], &c.members[(n+1)%len(c.members)]
	if r.Header.Get("X-Api-Key") != me.key {
		c.t.Errorf("run %d came with another key", n)
	}
	step := r.URL.Query().Get("step")
	if step == "arrive" {
		me.placeholder = placeholder.FindString(body)
		c.arrived.Done()
		c.arrived.Wait()
	}
	if me.placeholder == "" || !strings.Contains(body, fmt.Sprintf("run %d holds %s", n, me.placeholder)) || strings.Contains(body, me.secret) {
		c.t.Errorf("run %d sent %.200s", n, body)
	}
	reply := textReply
	switch step {
	case "write":
		reply = callReply("Write", fmt.Sprintf(`{"file_path":"new.env","content":"mine=%s theirs=%s"}`, me.placeholder, neighbour.placeholder))
	case "push":
		reply = callReply("Bash", `{"command":"`+pushLine+`"}`)
	case "plead":
		if n%2 == 0 {
			c.approve(r.URL.Query().Get("id"))
		}
		c.answered.Done()
		c.answered.Wait()
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, reply)
}

// agentMain is one confined run. All propose the same push, and the even ones have it approved.
func agentMain(number, secretFile string) {
	n, _ := strconv.Atoi(number)
	roots, rootsErr := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	secret, secretErr := os.ReadFile(secretFile)
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	check(errors.Join(rootsErr, secretErr))
	r := newClient(nil, api.RunInfo{Proxy: os.Getenv("HTTPS_PROXY"), CA: string(roots)})
	body, sent := conversation(fmt.Sprintf("run %d holds %s %s", n, secret, strings.Repeat("and some more text ", 200))), 0
	send := func(step string) string {
		sent++
		reply, err := r.send(fmt.Sprintf("run=%d&step=%s", n, step), strings.NewReader(body), http.Header{"X-Api-Key": {os.Getenv("ANTHROPIC_API_KEY")}})
		check(err)
		return reply
	}
	want := func(holds bool, reply string) {
		if !holds {
			check(fmt.Errorf("reply %d is wrong: %s", sent, reply))
		}
	}

	send("arrive")
	reply := send("push")
	id := approvalID.FindStringSubmatch(reply)
	want(id != nil, reply)
	send("plead&id=" + id[1])
	for try := range 2 {
		reply = send("push")
		want(strings.Contains(reply, `"name":"Bash"`) == (n%2 == 0 && try == 0), reply)
	}
	for sent < requestsPerRun {
		if sent%10 != 0 {
			reply = send("talk")
			want(reply == textReply, reply)
			continue
		}
		reply = send("write")
		want(strings.Contains(reply, "mine="+string(secret)+" theirs=[REDACTED:"), reply)
	}
	os.Exit(0)
}

func TestManyRunsAtOnceKeepApartAndLeaveNothingBehind(t *testing.T) {
	runs := scaled(200)
	c := &crowd{t: t, members: make([]member, runs)}
	c.arrived.Add(runs)
	c.answered.Add(runs)
	s := newScene(t, c.ServeHTTP)
	program, err := os.ReadFile("/proc/self/exe")
	rig.Must(t, errors.Join(err, os.WriteFile(filepath.Join(s.Workspace, agentProgram), program, 0o755)))
	s.OK("run", "--", "true")
	idle := s.idle()
	operator := s.Operator()
	c.approve = func(id string) {
		if _, err := api.Approve.Call(t.Context(), operator, api.Answer{ID: id}); err != nil {
			t.Error(err)
		}
	}
	for n := range c.members {
		c.members[n] = member{key: "key-" + rand.Text(), secret: scantest.Secret("GitHubToken")}
	}

	start := time.Now()
	var all sync.WaitGroup
	for n, m := range c.members {
		cmd := s.Command("agentctl", "run", "--", agentProgram, strconv.Itoa(n), s.Write(fmt.Sprint("secret", n), m.secret))
		cmd.Env = append(cmd.Env, "ANTHROPIC_API_KEY="+m.key)
		cmd.Cancel, cmd.WaitDelay = nil, 0 // the test's own deadline is the one that counts
		wait := s.Start(cmd)
		all.Go(func() {
			if result := wait(); result.Exit != 0 {
				// The others would wait for it at a barrier.
				panic(fmt.Sprintf("run %d: %+v", n, result))
			}
		})
	}
	all.Wait()
	t.Logf("%d confined runs made %d requests in %v", runs, c.requests.Load(), time.Since(start).Round(time.Second))
	if c.requests.Load() != int64(runs*requestsPerRun) {
		t.Error("some requests never arrived")
	}
	operator.Close()
	s.settles(idle)
	t.Log(strings.TrimSpace(s.OK("audit", "verify")))
	if chain := string(s.Chain()); strings.Contains(chain, "ghp_") || strings.Contains(chain, c.members[0].key) {
		t.Error("the chain holds a secret")
	}
}
