package guard

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
	"agentctl/platform/undo"
)

// inherited holds the files that the command was given for writing. Each that has
// something to lose comes with its path.
type inherited map[kernel.FileID]string

func writableFiles(descriptors []int) inherited {
	files := inherited{}
	for _, fd := range descriptors {
		var stat unix.Stat_t
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY || unix.Fstat(fd, &stat) != nil {
			continue
		}
		path := ""
		if stat.Size > 0 {
			path, _ = os.Readlink(kernel.DescriptorPath(fd))
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG {
			files[kernel.FileID{Device: stat.Dev, Inode: stat.Ino}] = path
		}
	}
	return files
}

// given reports whether the call has reached a file by the descriptor with which the
// command was given it for writing. That needs no more judging or saving.
func (c *call) given(file kernel.Facts) bool {
	_, ok := c.inherited[file.FileID]
	return ok && c.aim.name == ""
}

// Save has every change saved from now on. It is called again whenever saver has come to
// cover more, and saves the files there that the command has open from the start.
func (g *Guard) Save(saver *undo.Saver) error {
	g.tree.Lock()
	defer g.tree.Unlock()
	g.saver = saver
	for id, path := range g.inherited {
		if g.savedAtStart[id] || !saver.Covers(path) || !shows(path, kernel.Facts{FileID: id}) {
			continue
		}
		dir, err := unix.Open(filepath.Dir(path), pathOnly, 0)
		if err != nil {
			return err
		}
		err = saver.Open(undo.Place{Dir: dir, Name: filepath.Base(path), Path: path}, unix.O_WRONLY, nothing)
		unix.Close(dir)
		if err != nil {
			return err
		}
		g.savedAtStart[id] = true
	}
	return nil
}

func nothing() error { return nil }
