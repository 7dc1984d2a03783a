package task

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/grant"
	"agentctl/broker/rpc"
	_ "agentctl/tests/support/seeded"
)

// modelled is what a task should be, next to what it is.
type modelled struct {
	real     *task
	owner    int
	state    state
	ended    bool
	approval string
	ticket   string
	run      *authority.Run
}

type connection struct {
	conn  *rpc.Conn
	ctx   context.Context
	close context.CancelFunc
}

func connect() connection {
	ctx, cancel := context.WithCancel(context.Background())
	return connection{new(rpc.Conn), ctx, cancel}
}

func newRun(t interface{ Fatal(...any) }, runs *authority.Registry) *authority.Run {
	run := new(authority.Run)
	if err := runs.Add(context.Background(), run); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestTaskStatesFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Service
		var runs authority.Registry
		var tasks []*modelled
		conns := []connection{connect(), connect()}
		defer func() { s.EndAll(errFinished) }()

		pick := func(t *rapid.T) *modelled {
			if len(tasks) == 0 {
				t.Skip()
			}
			return tasks[len(tasks)-1-rapid.IntRange(0, min(2, len(tasks)-1)).Draw(t, "task")]
		}
		someone := func(t *rapid.T) int { return rapid.IntRange(0, 1).Draw(t, "connection") }
		expect := func(t *rapid.T, err error, succeeds bool) bool {
			if (err == nil) != succeeds {
				t.Fatalf("got error %v; the model says success is %v", err, succeeds)
			}
			return succeeds
		}
		endWhere := func(which func(*modelled) bool) {
			for _, m := range tasks {
				m.ended = m.ended || which(m)
			}
		}
		request := func(t *rapid.T) {
			m := &modelled{owner: someone(t)}
			m.real = &task{owner: conns[m.owner].conn, launcher: new(rpc.Conn)}
			expect(t, s.table.add(conns[m.owner].ctx, m.real), true)
			tasks = append(tasks, m)
		}
		approve := func(t *rapid.T) {
			m, approval := pick(t), rapid.SampledFrom([]string{"q1", "q2"}).Draw(t, "approval")
			if m.state != pending {
				t.Skip() // a task is decided once
			}
			if expect(t, s.table.approve(m.real, approval), !m.ended) {
				m.state, m.approval = approved, approval
			}
		}
		execute := func(t *rapid.T) {
			m, by, ticket := pick(t), someone(t), ""
			found, err := s.table.owned(conns[by].conn, m.real.id)
			if err == nil {
				ticket, err = s.table.begin(found)
			}
			if expect(t, err, by == m.owner && !m.ended && m.state == approved) {
				m.state, m.ticket = starting, ticket
			}
		}
		redeem := func(t *rapid.T) {
			m, run := pick(t), newRun(t, &runs)
			_, err := s.table.redeem(m.ticket, run)
			if expect(t, err, !m.ended && m.state == starting) {
				m.state, m.run = running, run
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"request": request,
			// Twice each, or few tasks would live to run.
			"approve": approve, "execute": execute, "redeem": redeem,
			"approve again": approve, "execute again": execute, "redeem again": redeem,
			"redeem with the public ID": func(t *rapid.T) {
				_, err := s.table.redeem(pick(t).real.id, newRun(t, &runs))
				expect(t, err, false)
			},
			"finish": func(t *rapid.T) {
				m, by := pick(t), someone(t)
				m.ended = expect(t, s.Finish(conns[by].conn, m.real.id), by == m.owner && !m.ended) || m.ended
			},
			"revoke": func(t *rapid.T) {
				id := rapid.SampledFrom([]string{pick(t).real.id, "q1", ""}).Draw(t, "id")
				s.Revoke(id)
				endWhere(func(m *modelled) bool { return id != "" && (m.real.id == id || m.approval == id) })
			},
			"lock": func(*rapid.T) {
				s.EndAll(grant.ErrLocked)
				endWhere(func(*modelled) bool { return true })
			},
			"close and reconnect": func(t *rapid.T) {
				by := someone(t)
				conns[by].close()
				conns[by] = connect()
				endWhere(func(m *modelled) bool { return m.owner == by })
			},
			"": func(t *rapid.T) {
				for _, m := range tasks {
					if m.ended != (m.real.ctx.Err() != nil) {
						t.Fatalf("the model says ended is %v", m.ended)
					}
					if m.run != nil && m.ended {
						select {
						case <-m.run.Context().Done():
						case <-time.After(time.Minute):
						}
					}
					if m.run != nil && m.run.Alive() == m.ended {
						t.Fatalf("ended is %v, but the run's life does not agree", m.ended)
					}
				}
			},
		})
	})
}

func TestApprovalLapsesUnlessTheTaskStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tb table
		idle, started := new(task), new(task)
		for _, each := range []*task{idle, started} {
			if err := errors.Join(tb.add(t.Context(), each), tb.approve(each, "q")); err != nil {
				t.Fatal(err)
			}
		}
		ticket, _ := tb.begin(started)
		_, _ = tb.redeem(ticket, newRun(t, new(authority.Registry)))
		time.Sleep(StartWithin + 1)
		if idle.ctx.Err() == nil || started.ctx.Err() != nil {
			t.Errorf("the idle task: %v; the started one: %v", idle.ctx.Err(), started.ctx.Err())
		}
	})
}

func TestOneLauncherHasALimitOfTasks(t *testing.T) {
	var tb table
	for i := range MaxTasks + 1 {
		if err := tb.add(t.Context(), new(task)); (err != nil) != (i == MaxTasks) {
			t.Fatalf("task %d: %v", i, err)
		}
	}
}

func sample() *task {
	return &task{
		launch: api.TaskLaunch{
			Spec: api.TaskSpec{Command: []string{"sh", "x.sh"}, Secrets: []string{"A"}},
			Pin: api.Pin{
				Argv: []string{"/bin/sh", "x.sh"}, Dir: "/w", Env: []string{"PATH=/bin"},
				Executable: api.PinnedFile{Path: "/bin/sh", SHA256: "1"}, Scripts: []api.PinnedFile{{Path: "/w/x.sh", SHA256: "2"}},
			},
		},
		terms: []grant.Terms{{Secret: api.SecretInfo{Name: "A"}, Scope: api.SecretScope{Hosts: []string{"example.com"}}}},
	}
}

func TestAnyChangeIsAnotherQuestion(t *testing.T) {
	key := func(change func(*task)) string {
		each := sample()
		change(each)
		a, err := each.action()
		if err != nil {
			t.Fatal(err)
		}
		return a.Parts[0].Key()
	}
	same := key(func(*task) {})
	if key(func(t *task) { t.launch.ID = "t2" }) != same {
		t.Error("the same task, requested again, is another question")
	}
	for name, change := range map[string]func(*task){
		"executable's path": func(t *task) { t.launch.Pin.Executable.Path = "/w/sh" },
		"executable":        func(t *task) { t.launch.Pin.Executable.SHA256 = "3" },
		"script":            func(t *task) { t.launch.Pin.Scripts[0].SHA256 = "3" },
		"arguments":         func(t *task) { t.launch.Pin.Argv = append(t.launch.Pin.Argv, "") },
		"directory":         func(t *task) { t.launch.Pin.Dir = "/w/sub" },
		"environment":       func(t *task) { t.launch.Spec.Env = []string{"A=b"} },
		"secrets":           func(t *task) { t.terms[0].Secret.Name = "B" },
		"scope":             func(t *task) { t.terms[0].Scope.Hosts = nil },
		"delivery":          func(t *task) { t.launch.Spec.Direct = true },
		"requester":         func(t *task) { t.launch.Beside = true },
	} {
		if key(change) == same {
			t.Errorf("changing the %s asks nothing", name)
		}
	}
}

func TestAnArgumentCannotAddALineToTheQuestion(t *testing.T) {
	forged := sample()
	forged.launch.Spec.Command[1], forged.launch.Pin.Dir = "x\n  delivery    proxy", "/w\r\n  delivery    proxy"
	if got, want := strings.Count(forged.describe(), "\n"), strings.Count(sample().describe(), "\n"); got != want {
		t.Errorf("the question has %d lines, not %d", got, want)
	}
}
