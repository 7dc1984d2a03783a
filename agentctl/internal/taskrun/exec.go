package taskrun

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

// ExecCommand is the hidden command that a task's sandbox starts with.
const ExecCommand = "task-exec"

// maxInline is the longest shell script that is passed as an argument. Linux
// allows 128 KiB for one.
const maxInline = 100 << 10

// execArgs returns the arguments of ExecCommand.
func execArgs(pin *api.Pin) ([]string, error) {
	checks, err := json.Marshal(api.Pin{Executable: pin.Executable, Scripts: pin.Scripts, Dir: pin.Dir})
	return append([]string{ExecCommand, string(checks)}, pin.Argv...), err
}

// Exec replaces this process with a pinned command, or returns why it will not.
// It runs inside the task's sandbox. What an agent could still change is copied
// to that sandbox's own temporary directory, and it is the copy that is checked
// and run: a swap is either refused or too late.
func Exec(args []string) error {
	var pin api.Pin
	if len(args) < 2 || json.Unmarshal([]byte(args[0]), &pin) != nil {
		return errors.New("this command is for agentctl's own use")
	}
	argv := slices.Clone(args[1:])
	if dir, err := syscall.Getwd(); err != nil || dir != pin.Dir {
		return changed(pin.Dir)
	}
	program, err := secure(pin.Executable)
	if err != nil {
		return err
	}
	defer program.Close()
	in := interpreterOf(argv[0], pin.Executable.Path)
	for i, script := range pin.Scripts {
		f, err := secure(script)
		if err != nil {
			return err
		}
		name := argv[script.Arg]
		if argv[script.Arg], err = keepName(name, f.Name()); err != nil {
			return err
		}
		// The last script is the executable's own. Given as text, a shell keeps its $0.
		if i == len(pin.Scripts)-1 && script.Exposed && in != nil && in.shell && argv[script.Arg-1] != "--" {
			if text, err := io.ReadAll(io.NewSectionReader(f, 0, maxInline)); err == nil && inlinable(string(text)) {
				argv = slices.Replace(argv, script.Arg, script.Arg+1, "-c", string(text), name)
			}
		}
		f.Close()
	}
	path := program.Name()
	if runtime.GOOS == "linux" { // the file that was checked, whatever now has its name
		path = fmt.Sprintf("/proc/self/fd/%d", program.Fd())
	}
	return fmt.Errorf("cannot run %s: %w", pin.Executable.Path, syscall.Exec(path, argv, os.Environ()))
}

// keepName returns a path to the checked script that ends as name does: a script that is
// started through a link often acts by that link's name.
func keepName(name, checked string) (string, error) {
	real, links := dirs.Trace(name)
	changeable := func(link string) bool { return unix.Access(filepath.Dir(link), unix.W_OK) == nil }
	switch {
	case len(links) > 0 && real == checked && filepath.IsAbs(name) && !slices.ContainsFunc(links, changeable):
		return name, nil
	case filepath.Base(name) == filepath.Base(checked):
		return checked, nil
	}
	dir, err := os.MkdirTemp("", "agentctl-pinned-")
	if err != nil {
		return "", err
	}
	link := filepath.Join(dir, filepath.Base(name))
	return link, os.Symlink(checked, link)
}

func inlinable(script string) bool {
	return len(script) < maxInline && !strings.HasPrefix(script, "-") && !strings.Contains(script, "BASH_SOURCE") &&
		!strings.Contains(script, "\x00")
}

func changed(path string) error { return fmt.Errorf("%s changed after the task was approved", path) }

// secure returns the pinned file, or a private copy of an exposed one, once it
// has checked the content.
func secure(pinned api.PinnedFile) (*os.File, error) {
	path := pinned.Path
	if pinned.Exposed {
		var err error
		if path, err = shadow(path); err != nil {
			return nil, fmt.Errorf("cannot copy %s for the task: %w", pinned.Path, err)
		}
	}
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	if sum, err := digest(f); err != nil || sum != pinned.SHA256 {
		f.Close()
		return nil, changed(pinned.Path)
	}
	return f, nil
}

// shadow copies a file into a private tree in which everything around it is a
// link to the original, so that it still finds its neighbours. The tree is
// read-only: a file made there would be lost with the task.
func shadow(path string) (string, error) {
	root, err := os.MkdirTemp("", "agentctl-pinned-")
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o700); err != nil {
		return "", err
	}
	if err := copyFile(filepath.Join(root, path), path); err != nil {
		return "", err
	}
	for dir := path; dir != "/"; {
		dir = filepath.Dir(dir)
		entries, _ := os.ReadDir(dir) // a directory that cannot be listed has no neighbours to offer
		for _, entry := range entries {
			original := filepath.Join(dir, entry.Name())
			if err := os.Symlink(original, filepath.Join(root, original)); err != nil && !errors.Is(err, os.ErrExist) {
				return "", err
			}
		}
		if err := os.Chmod(filepath.Join(root, dir), 0o500); err != nil {
			return "", err
		}
	}
	return filepath.Join(root, path), nil
}

func copyFile(to, from string) error {
	src, err := openRegular(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, io.LimitReader(src, MaxPinnedSize))
	return errors.Join(err, dst.Close())
}
