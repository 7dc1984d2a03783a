package integrate

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/helper/managed"
)

// interrupt makes the first n of a plan's writes, as a process that is then killed would.
func (s *scene) interrupt(p *Plan, n int) (finished bool) {
	s.must(s.intentFile().write(seal(p.intent)))
	writes := slices.Concat(p.Changes, p.receipts)
	for _, c := range writes[:n] {
		s.must(c.write(c.After))
	}
	if s.readBack().Invalid == "" {
		s.Fatal("an unfinished change reads as a valid install")
	}
	return n == len(writes)
}

func (s *scene) recovered() {
	s.Helper()
	if settled, err := s.Recover(); err != nil || !settled {
		s.Fatalf("got %v, %v", settled, err)
	}
}

func TestAnInterruptedInstallRollsBack(t *testing.T) {
	eachTool(t, func(s *scene) {
		before := s.snapshot()
		for n, finished := 0, false; !finished; n++ {
			p, err := s.Install(s.Context(), everything)
			s.must(err)
			finished = s.interrupt(p, n)
			s.recovered()
			if s.matches(before); s.readBack() != nil {
				s.Fatalf("after %d writes: %+v", n, s.readBack())
			}
		}
	})
}

func TestAnInterruptedReinstallLeavesTheOldInstall(t *testing.T) {
	eachTool(t, func(s *scene) {
		before := s.snapshot()
		for n, finished := 0, false; !finished; n++ {
			s.install(everything)
			p, err := s.Install(s.Context(), Options{Profile: action.Observe})
			s.must(err)
			finished = s.interrupt(p, n)
			if s.recovered(); s.drift() != "" || s.readBack().Profile != action.Strict {
				s.Fatalf("after %d writes: %+v", n, s.readBack())
			}
			s.remove()
			s.matches(before)
		}
	})
}

func TestAnInterruptedRemovalIsFinished(t *testing.T) {
	eachTool(t, func(s *scene) {
		before := s.snapshot()
		for n, finished := 0, false; !finished; n++ {
			s.install(everything)
			p, err := s.Remove(Anywhere)
			s.must(err)
			finished = s.interrupt(p, n)
			s.recovered()
			if s.matches(before); s.readBack() != nil {
				s.Fatalf("after %d writes: %+v", n, s.readBack())
			}
		}
	})
}

func TestRollingBackKeepsWhatTheUserWroteSince(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(claudeFile, `{"model": "a"}`)
	p, err := s.Install(t.Context(), Options{})
	s.must(err)
	s.interrupt(p, 1)
	s.replace(claudeFile, `"a"`, `"b"`)
	if s.recovered(); s.read(claudeFile) != `{"model": "b"}` {
		t.Fatal(s.read(claudeFile))
	}
}

func TestAChangeInProgressIsNotDisturbed(t *testing.T) {
	s := newScene(t, "claude-code")
	p, err := s.Install(t.Context(), Options{})
	lock, lockErr := s.lock()
	s.must(err, lockErr)
	defer lock.Close()
	if err := p.Apply(t.Context()); !errors.Is(err, errBusy) {
		t.Fatalf("got %v", err)
	}
	s.interrupt(p, 1)
	if _, err := s.Recover(); !errors.Is(err, errBusy) {
		t.Fatalf("got %v", err)
	}
}

func TestOnceTheHelperHasRunAnInterruptedInstallIsFinished(t *testing.T) {
	s := newScene(t, "claude-code")
	p, err := s.Install(t.Context(), Options{Managed: true})
	s.must(err)
	s.interrupt(p, len(p.Changes))
	s.write(s.root+managed.Path, string(p.Managed.Content))
	if s.recovered(); s.drift() != "" || s.readBack().Managed != s.managedDigest() {
		t.Fatalf("got %+v", s.readBack())
	}
}

func TestManagedSettingsComeOnlyByTheirOption(t *testing.T) {
	s := newScene(t, "claude-code")
	s.install(everything)
	if s.install(Options{Scope: Project}); s.asked != 0 {
		t.Fatal("sudo was run unasked")
	}
	s.install(Options{Managed: true})
	if s.install(Options{Managed: true}); s.asked != 1 || s.readBack().Managed != s.managedDigest() {
		t.Fatalf("sudo was run %d times", s.asked)
	}
	s.must(os.Chmod(s.root+managed.Path, 0o664))
	if p := s.repair(); s.asked != 1 || len(p.Notes) != 1 {
		t.Fatalf("repair ran sudo, or said %q", p.Notes)
	}
	if s.remove(); s.managedDigest() != managed.None {
		t.Fatal("the managed file stayed")
	}
}

func TestARefusedSudoChangesNothing(t *testing.T) {
	s := newScene(t, "claude-code")
	s.refuse = true
	s.refused(Options{Managed: true}, api.Denied, "sudo did not run")

	s.refuse = false
	s.install(Options{Managed: true})
	installed := s.snapshot()
	p, err := s.Remove(Anywhere)
	s.must(err)
	s.refuse = true
	if err := p.Apply(t.Context()); !api.Is(err, api.Denied) || s.drift() != "" {
		t.Fatalf("got %v", err)
	}
	s.matches(installed)
}

func TestSudoIsNotAskedForWhatCannotBeTrusted(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(s.root+managed.Path, `{"model": "theirs"}`)
	s.refused(Options{Managed: true}, api.Failed, "foreign file")
	s.refused(Options{Managed: true, Profile: action.Observe}, api.Usage, "Observe")
	s.must(os.Chmod(s.root+managed.Dir, 0o777))
	s.refused(Options{Managed: true, Replace: true}, api.Failed, "writable by others")
	s.must(os.RemoveAll(s.root + managed.Dir))
	for _, name := range []string{"agent-helper", "agent-hook"} {
		s.must(os.Chmod(s.root+s.program(name), 0o777))
		s.refused(Options{Managed: true}, api.Unsupported, name+" is not on a root-owned path")
	}
	if s.asked != 0 {
		t.Fatal("sudo was run")
	}
}

func TestOnlyRootsSudoIsGivenThePassword(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(s.root+"/bin/sudo", "#!/bin/sh\n")
	s.must(os.Chmod(s.root+s.root+"/bin", 0o777))
	if err := s.Integration.sudo(t.Context(), nil, "remove"); err == nil || !strings.Contains(err.Error(), "writable by others") {
		t.Fatalf("got %v", err)
	}
}
