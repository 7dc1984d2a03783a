package guard

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
	"agentctl/platform/undo"
)

const (
	// maxDrafts bounds the drafts that are open at once.
	maxDrafts = 64
	// draftPatience is how long other calls wait for a closed draft. Longer means that a person is being asked.
	draftPatience = 5 * time.Second
	// maxDraftPause is the longest time between two looks at whether a draft is closed.
	maxDraftPause = 100 * time.Millisecond
)

// errDrafted is the ruling Drafted. Only an open can obey it, and for any other call it is a refusal.
var errDrafted = errors.Join(unix.EROFS)

// A draft is a nameless file that a caller writes, in place of one whose content must be judged before it reaches
// the disk. Once it is closed, and before the run's next call goes ahead, it is judged and put in place.
type draft struct {
	change Change
	dir    int
	file   *os.File // for reading only, so that it shows when the last writer has gone

	settled chan struct{}
	overdue time.Time
}

// openDraft answers an open with a draft. handle is the file that it stands for, or -1 if there is none.
func (c *call) openDraft(p place, handle, flags int, mode uint32) error {
	c.tree.Lock()
	at, err := c.survey(p)
	c.tree.Unlock()
	if err != nil || p.name == "" || len(c.openDrafts()) >= maxDrafts {
		return errRefused
	}
	if err := unix.Faccessat2(p.dir, ".", unix.W_OK, unix.AT_EACCESS); err != nil {
		return err
	}
	blank, err := c.hold(unix.Open("/tmp", unix.O_TMPFILE|unix.O_RDWR|ownFlags, 0o600))
	if err != nil {
		return err
	}
	if handle >= 0 && flags&unix.O_TRUNC == 0 {
		if err := c.copyInto(blank, handle); err != nil {
			return err
		}
	}
	writer, err := c.hold(c.reopen(blank, flags&^unix.O_EXCL))
	if err != nil {
		return err
	}
	reader, err := c.reopen(blank, unix.O_RDONLY)
	if err != nil {
		return err
	}
	d := &draft{file: os.NewFile(uintptr(reader), at.Path), settled: make(chan struct{})}
	d.change = Change{Op: Write, Path: at.Path, Exists: at.exists, Program: c.procLink("exe")}
	d.dir, err = unix.FcntlInt(uintptr(p.dir), unix.F_DUPFD_CLOEXEC, 0)
	if err = errors.Join(err, unix.Fchmod(blank, mode&0o777)); err == nil {
		err = c.answerWith(writer, flags)
	}
	if err != nil {
		d.file.Close()
		unix.Close(d.dir)
		return err
	}
	if filepath.Base(at.Path) == "commondir" && !at.exists {
		// Git reads this back before it makes another call, and always writes the same.
		done := make(chan struct{})
		go func() { defer close(done); c.place(d, []byte("../..\n"), mode) }()
		<-done
	}
	c.drafting.Lock()
	defer c.drafting.Unlock()
	c.drafts = append(slices.Clip(c.drafts), d)
	go c.awaitClose(d)
	return nil
}

func (c *call) copyInto(blank, handle int) error {
	source, err := c.hold(c.reopen(handle, unix.O_RDONLY))
	if err == nil {
		_, err = unix.Sendfile(blank, source, nil, MaxContent+1)
	}
	return err
}

func (g *Guard) openDrafts() []*draft {
	g.drafting.Lock()
	defer g.drafting.Unlock()
	return g.drafts
}

func (g *Guard) awaitClose(d *draft) {
	for pause := time.Millisecond; !g.settle(d); pause = min(2*pause, maxDraftPause) {
		time.Sleep(pause)
	}
}

// settleDrafts waits for the drafts that have been closed.
func (g *Guard) settleDrafts() {
	for _, d := range g.openDrafts() {
		if g.settle(d) {
			select {
			case <-d.settled:
			case <-time.After(time.Until(d.overdue)):
			}
		}
	}
}

// settle reports whether a draft is closed, and if so has it judged.
func (g *Guard) settle(d *draft) bool {
	g.drafting.Lock()
	defer g.drafting.Unlock()
	if !d.overdue.IsZero() {
		return true
	}
	if undo.OpenForWriting(d.file) {
		return false
	}
	d.overdue = time.Now().Add(draftPatience)
	go func() { // on a thread of the keeper's own
		var stat unix.Stat_t
		content, err := io.ReadAll(io.LimitReader(d.file, MaxContent+1))
		if err != nil || len(content) > MaxContent || unix.Fstat(int(d.file.Fd()), &stat) != nil {
			g.config.Refused(Refusal{What: "write", Path: d.change.Path})
		} else {
			g.place(d, content, stat.Mode)
		}
		g.drafting.Lock()
		defer g.drafting.Unlock()
		g.drafts = slices.DeleteFunc(slices.Clone(g.drafts), func(other *draft) bool { return other == d })
		d.file.Close()
		unix.Close(d.dir)
		close(d.settled)
	}()
	return true
}

// place puts content where a draft was meant to go, if it is allowed there. Its writer has gone, so a failure is only
// reported.
func (g *Guard) place(d *draft, content []byte, mode uint32) {
	change := d.change
	change.Content, change.Mode, change.Drafted = content, unix.S_IFREG|mode&0o777, true
	if g.config.Judge(change) != Allowed {
		return // the judge says why
	}
	g.tree.Lock()
	defer g.tree.Unlock()
	at := undo.Place{Dir: d.dir, Name: filepath.Base(change.Path), Path: change.Path}
	spare := undo.Place{Dir: d.dir, Name: ".agentctl-" + rand.Text()}
	spare.Path = filepath.Join(filepath.Dir(at.Path), spare.Name)
	err := errRefused
	// What is harmless in one directory need not be in the place to which that has been moved.
	if dir, unknown := kernel.Examine(d.dir, ""); unknown == nil && shows(filepath.Dir(at.Path), dir) {
		err = g.saver.Create(spare, func() error { return writeNew(spare, content, mode) })
	}
	if err == nil {
		err = g.saver.Rename(spare, at, false, func() error { return unix.Renameat(d.dir, spare.Name, d.dir, at.Name) })
	}
	if err != nil {
		_ = g.saver.Remove(spare, func() error { return unix.Unlinkat(d.dir, spare.Name, 0) })
		g.config.Refused(Refusal{What: "write", Path: at.Path})
	}
}

func writeNew(at undo.Place, content []byte, mode uint32) error {
	fd, err := unix.Openat(at.Dir, at.Name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|ownFlags, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), at.Path)
	_, err = file.Write(content)
	return errors.Join(err, unix.Fchmod(fd, mode&0o777), file.Close())
}
