package undo

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bench returns a Saver that covers one file's directory, that file's place, and a way to read the log.
func bench(t *testing.T) (*Saver, Place, func() []Record) {
	run, err := os.Open(t.TempDir())
	must(t, err)
	dir, err := os.Open(t.TempDir())
	must(t, err)
	s, err := NewSaver(run, Options{})
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(s.Close(), run.Close(), dir.Close()) })
	s.AddRoot(dir.Name(), dir)
	p := Place{int(dir.Fd()), "file", filepath.Join(dir.Name(), "file")}
	must(t, os.WriteFile(p.Path, []byte("old"), 0o644))
	return s, p, func() []Record {
		log, err := os.ReadFile(filepath.Join(run.Name(), LogName))
		must(t, err)
		records, _ := Parse(nil, string(log))
		return records
	}
}

func TestAStampIsOfWhatTheRunLeft(t *testing.T) {
	for name, c := range map[string]struct {
		afterClose func(path string) error
		runs       bool
	}{
		"nothing":          {func(string) error { return nil }, true},
		"times are set":    {func(path string) error { return os.Chtimes(path, time.Unix(9, 0), time.Unix(9, 0)) }, true},
		"the user writes":  {func(path string) error { return os.WriteFile(path, []byte("own"), 0) }, false},
		"the user chmods":  {func(path string) error { return os.Chmod(path, 0o700) }, false},
		"the user deletes": {os.Remove, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, log := bench(t)
			must(t, s.Open(p, unix.O_WRONLY, func() error { return os.WriteFile(p.Path, []byte("run"), 0) }))
			must(t, errors.Join(c.afterClose(p.Path), s.Step(1)))
			now, _ := Look(p.Dir, p.Name)
			records := log()
			if last := records[len(records)-1]; last.Op != Left || last.Same(now) != c.runs {
				t.Errorf("wanted the file taken for the run's = %v; got %+v, with %+v on disk", c.runs, last, now)
			}
		})
	}
}

func TestAFailedRemovalLeavesNoLinkInTheStore(t *testing.T) {
	s, p, _ := bench(t)
	err := s.Remove(p, func() error { return unix.EBUSY })
	if now, _ := Look(p.Dir, p.Name); !errors.Is(err, unix.EBUSY) || now.Links != 1 || now.Permissions() != 0o644 {
		t.Errorf("wanted EBUSY and the file as it was; got %v and %+v", err, now)
	}
}

func TestNothingChangesThatCannotBeLogged(t *testing.T) {
	s, p, _ := bench(t)
	must(t, s.log.Close())
	do := func() error { t.Error("wanted no change; got one"); return nil }
	fresh := Place{p.Dir, "new", filepath.Join(filepath.Dir(p.Path), "new")}
	for i, err := range []error{
		s.Remove(p, do), s.Open(p, unix.O_WRONLY, do), s.Chmod(p, do), s.Create(fresh, do), s.Rename(p, fresh, false, do),
	} {
		if err == nil {
			t.Errorf("call %d: wanted an error; got none", i)
		}
	}
}

func TestAnEarlierCloseIsNotTakenForTheRuns(t *testing.T) {
	s, p, log := bench(t)
	other := Place{p.Dir, "other", filepath.Join(filepath.Dir(p.Path), "other")}
	must(t, s.Open(other, unix.O_WRONLY|unix.O_CREAT, func() error { return os.WriteFile(other.Path, nil, 0o600) }))
	must(t, os.WriteFile(p.Path, []byte("own"), 0))
	file, err := os.OpenFile(p.Path, os.O_WRONLY, 0)
	must(t, errors.Join(err, s.Open(p, unix.O_WRONLY, func() error { return nil }), s.Step(1)))
	_, err = file.WriteString("the run's")
	must(t, errors.Join(err, file.Close(), s.Step(2)))
	now, _ := Look(p.Dir, p.Name)
	if records := log(); !records[len(records)-1].Same(now) {
		t.Errorf("wanted the last record to be %+v; got %+v", now, records)
	}
}

func TestANameThatSomebodyElseMakesFirstIsNotTheRuns(t *testing.T) {
	for name, call := range map[string]func(*Saver, Place, func() error) error{
		"create": (*Saver).Create,
		"open": func(s *Saver, p Place, do func() error) error {
			return s.Open(p, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, do)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, log := bench(t)
			must(t, os.Remove(p.Path))
			err := call(s, p, func() error { return errors.Join(os.WriteFile(p.Path, nil, 0o644), unix.EEXIST) })
			must(t, s.Step(1))
			records := log()
			if last := records[len(records)-1]; !errors.Is(err, unix.EEXIST) || last.Op != Left || last.Exists() {
				t.Errorf("wanted EEXIST, and a record that the run left nothing; got %v and %+v", err, last)
			}
		})
	}
}
