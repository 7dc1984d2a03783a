package guard

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
	"agentctl/platform/undo"
)

// errRefused is what a read-only mount would have said.
var errRefused = errors.Join(unix.EROFS)

// An edit is a change and the means to make it. Every one goes through commit.
type edit struct {
	op       Op
	at, from place
	mode     uint32 // with the type, unless it is the source's or that of what is removed
	target   string
	flags    uint // a rename's
	opens    int  // the flags of an open, whose close the saver will wait for
	do       func() error
}

// A site is a place as the sandbox knows it. Its Path is empty if it has none.
type site struct {
	undo.Place
	file    kernel.Facts
	exists  bool
	missing error // why not
	// lasting says that it is on one of the machine's file systems.
	lasting bool
}

// saved is the site as the saver is told of it.
func (s site) saved() undo.Place {
	if !s.lasting {
		return undo.Place{Dir: s.Dir, Name: s.Name}
	}
	return s.Place
}

// survey finds the site of a place. The tree must be locked.
func (c *call) survey(p place) (s site, err error) {
	facts, err := kernel.Examine(p.dir, "")
	if err != nil {
		return s, err
	}
	if p.name != "" && !facts.IsDir {
		return s, unix.ENOTDIR
	}
	if p.name != "" && facts.Links == 0 && !p.isDots() {
		return s, cmp.Or[error](p.closed(), unix.ENOENT) // the directory has been removed
	}
	path, direct, err := c.realPath(p.dir, facts)
	if p.name != "" {
		s.Place, s.lasting = undo.Place{Dir: p.dir, Name: p.name}, !c.config.Made(facts.Device)
		s.file, s.missing = kernel.Examine(p.dir, p.name)
		s.exists = s.missing == nil
		if path != "" {
			s.Path = filepath.Join(path, p.name)
		}
		return s, err
	}
	s.file, s.exists, s.Path = facts, true, path
	holdsData := facts.Is(unix.S_IFREG) || facts.IsDir
	switch {
	case errors.Is(err, errUnplaced) && (!holdsData || c.config.Made(facts.Device)):
		return s, nil // a terminal that the command was given, or a deleted temporary file
	case err != nil || path == "":
		return s, err
	case !direct && holdsData && errors.Is(unix.Access(path, unix.W_OK), unix.EROFS):
		return s, unix.EROFS // it was given for reading, on the machine's own mount
	case !c.saver.Covers(path):
		return s, nil
	}
	if s.Dir, err = c.openPath(filepath.Dir(path)); err != nil {
		return s, err
	}
	parent, err := kernel.Identify(s.Dir, "")
	s.Name, s.lasting = filepath.Base(path), !c.config.Made(facts.Device)
	if !facts.IsMount && c.config.Made(parent.Device) {
		s.lasting = false // an overlay's files can show the device below it
	}
	return s, err
}

// openPath opens a directory by a path of any length.
func (c *call) openPath(path string) (dir int, err error) {
	for dir = unix.AT_FDCWD; len(path) >= unix.PathMax && err == nil; {
		cut := strings.LastIndexByte(path[:unix.PathMax], '/')
		dir, err = c.hold(unix.Openat(dir, path[:cut], pathOnly, 0))
		path = path[cut+1:]
	}
	if err != nil {
		return -1, err
	}
	return c.hold(unix.Openat(dir, path, pathOnly, 0))
}

// describe surveys an edit, and says what it would change.
func (c *call) describe(e *edit) (change Change, at, from site, err error) {
	if e.op == Rename || e.op == Link {
		from, err = c.survey(e.from)
	}
	if err == nil {
		at, err = c.survey(e.at)
	}
	if err != nil && e.op == Rename {
		err = cmp.Or(e.from.closed(), err)
	}
	change = Change{
		Op: e.op, Path: at.Path, From: from.Path, Target: e.target, Exists: at.exists, Mode: e.mode,
		Exchange: e.flags&unix.RENAME_EXCHANGE != 0,
	}
	switch e.op {
	case Rename, Link:
		change.Mode = uint32(from.file.Mode)
	case Remove:
		change.Mode = uint32(at.file.Mode)
	}
	change.IsDir = change.Mode&unix.S_IFMT == unix.S_IFDIR
	if change.Exchange && at.file.IsDir {
		change.IsDir = true
	}
	return change, at, from, err
}

// futile returns the error of an edit that is sure to fail. It is not worth judging or saving.
func (e *edit) futile(at, from site) error {
	removes := e.op == Remove || e.op == Rename
	switch {
	case e.at.isDots() || e.from.isDots():
		return e.do() // no call can make or remove those
	case e.op == Rename && (!from.exists || from.file.IsMount || at.file.IsMount) && !sameMount(e.at.dir, e.from.dir):
		return cmp.Or[error](e.from.closed(), e.at.closed(), unix.EXDEV)
	case e.op == Rename && !from.exists:
		return cmp.Or(e.from.closed(), e.at.closed(), from.missing)
	case (e.op == Remove || e.flags&unix.RENAME_EXCHANGE != 0) && !at.exists:
		return at.missing
	case e.flags&unix.RENAME_NOREPLACE != 0 && at.exists:
		return unix.EEXIST
	case !removes && e.at.name != "" && at.exists:
		return unix.EEXIST
	}
	return nil
}

// commit has an edit judged, and what it would destroy saved, and makes it.
func (c *call) commit(e *edit) error {
	c.tree.Lock()
	defer c.tree.Unlock()
	var judged Change
	var source kernel.FileID
	for ruling := Denied; ; {
		change, at, from, err := c.describe(e)
		if err == nil {
			err = e.futile(at, from)
		}
		if at.file.IsMount && at.file.IsDir && c.config.Settled != nil && c.config.Settled(change) {
			return nil
		}
		if err != nil {
			return err
		}
		interest := Ignore
		if change.Path != "" {
			interest = c.config.Watch(change)
		}
		if interest == Ignore {
			return c.save(e, at, from)
		}
		change.Program = c.procLink("exe")
		switch {
		case interest == Refuse:
			return c.refuse(e, change)
		case ruling != Denied && judged.sameAs(change) && source == from.file.FileID:
			return c.obey(ruling, e, judged, at, from)
		}
		if interest == AskWithContent && from.file.Is(unix.S_IFREG) {
			if change.Content, err = c.content(e, at, from); err != nil {
				return err
			}
		}
		judged, source, ruling = change, from.file.FileID, c.ask(change)
		if ruling == Denied || !c.waiting() {
			return c.refuse(e, change)
		}
	}
}

func sameMount(a, b int) bool {
	first, _ := kernel.Examine(a, "")
	second, _ := kernel.Examine(b, "")
	return first.Mount == second.Mount
}

func (a Change) sameAs(b Change) bool {
	return a.Path == b.Path && a.From == b.From && a.Exists == b.Exists && a.Mode == b.Mode && a.IsDir == b.IsDir
}

// ask unlocks the tree while it waits, unless the judge may look into a directory.
func (c *call) ask(change Change) Ruling {
	if change.Op != Rename || !change.IsDir {
		c.tree.Unlock()
		defer c.tree.Lock()
	}
	return c.config.Judge(change)
}

// refuse aims the report at a rename's source, if that is what may not be changed.
func (c *call) refuse(e *edit, change Change) error {
	if e.op == Rename && c.config.Watch(Change{Op: Remove, Path: change.From, Exists: true, Mode: change.Mode}) == Refuse {
		c.aim = e.from
	}
	return errRefused
}

// content reads the source of a rename or a link, which must be one that could succeed.
func (c *call) content(e *edit, at, from site) ([]byte, error) {
	if e.flags&unix.RENAME_EXCHANGE != 0 {
		return nil, errRefused
	}
	if !sameMount(e.at.dir, e.from.dir) {
		return nil, unix.EXDEV
	}
	err := unix.Faccessat2(at.Dir, ".", unix.W_OK, unix.AT_EACCESS)
	if e.op == Rename {
		err = cmp.Or(err, unix.Faccessat2(from.Dir, ".", unix.W_OK, unix.AT_EACCESS))
	}
	handle, file, missing := c.file(e.from)
	if err := cmp.Or(err, missing); err != nil {
		return nil, err
	}
	if file.FileID != from.file.FileID {
		return nil, unix.EBUSY // something was mounted there
	}
	fd, err := c.reopen(handle, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	source := os.NewFile(uintptr(fd), from.Path)
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, MaxContent+1))
	if len(content) > MaxContent {
		return nil, unix.EFBIG
	}
	return content, err
}

// obey makes a change as it was ruled.
func (c *call) obey(ruling Ruling, e *edit, change Change, at, from site) error {
	if ruling == Drafted {
		return errDrafted
	}
	if change.Content == nil {
		return c.save(e, at, from)
	}
	if err := c.install(e, change, at); err != nil {
		return err
	}
	if e.op != Rename {
		return nil
	}
	return c.save(&edit{op: Remove, do: func() error { return unix.Unlinkat(from.Dir, from.Name, 0) }}, from, site{})
}

// install puts a new file with the judged content in place.
func (c *call) install(e *edit, change Change, at site) error {
	spare := site{Place: undo.Place{Dir: at.Dir, Name: ".agentctl-" + rand.Text()}, lasting: at.lasting}
	spare.Path = filepath.Join(filepath.Dir(at.Path), spare.Name)
	err := c.save(&edit{op: Write, do: func() error {
		return writeNew(spare.Place, change.Content, change.Mode)
	}}, spare, site{})
	if err == nil {
		err = c.save(&edit{op: Rename, do: func() error {
			return unix.Renameat2(spare.Dir, spare.Name, at.Dir, at.Name+e.at.slash, e.flags)
		}}, at, spare)
	}
	if err != nil {
		_ = c.save(&edit{op: Remove, do: func() error { return unix.Unlinkat(spare.Dir, spare.Name, 0) }}, spare, site{})
	}
	return err
}

// save makes an edit through the saver. That works as the keeper, and the edit as the caller.
func (c *call) save(e *edit, at, from site) error {
	if (e.op == Remove || e.op == Rename) && (at.file.IsMount || from.file.IsMount) {
		return unix.EBUSY // the kernel would mind only the keeper's own mount points
	}
	if !c.saver.Covers(at.saved().Path) && !c.saver.Covers(from.saved().Path) {
		return e.do()
	}
	saver := c.own
	saver.powers |= c.who.powers
	if unreadable(at) || unreadable(from) {
		saver = c.empowered()
	}
	defer c.become(c.who) //nolint:errcheck // if it fails, so does the next change of identity
	if err := c.become(saver); err != nil {
		return err
	}
	do := func() error {
		defer c.become(saver) //nolint:errcheck // likewise
		if err := c.become(c.who); err != nil {
			return err
		}
		return e.do()
	}
	switch {
	case e.op == Rename:
		return c.saver.Rename(from.saved(), at.saved(), e.flags&unix.RENAME_EXCHANGE != 0, do)
	case e.op == Link && from.Path != "":
		return c.saver.Link(from.saved(), at.saved(), do)
	case e.opens != 0:
		return c.saver.Open(at.saved(), e.opens, do)
	case e.op == Remove:
		return c.saver.Remove(at.saved(), do)
	case e.op == Chmod:
		return c.saver.Chmod(at.saved(), do)
	}
	return c.saver.Create(at.saved(), do)
}

func unreadable(s site) bool { return s.exists && s.file.Mode&unix.S_IRUSR == 0 }

// report tells of a call that failed at its aim. That something is missing from a
// directory in which changes are saved is no doing of the sandbox's.
func (c *call) report(what string, missing bool) {
	if c.aim == (place{}) {
		return
	}
	c.tree.Lock()
	defer c.tree.Unlock()
	facts, _ := kernel.Examine(c.aim.dir, "")
	dir, _, _ := c.realPath(c.aim.dir, facts)
	path := filepath.Join(dir, c.aim.name)
	c.aim = place{}
	if dir == "" || (missing && c.saver.Covers(path)) {
		return
	}
	c.config.Refused(Refusal{What: what, Path: path, Missing: missing})
}
