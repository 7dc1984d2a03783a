package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/broker/api"
	"agentctl/platform/sandbox"
)

// filter makes a read-only file one that the launcher changes for the command.
func (l *launch) filter(f sandbox.Filtered) {
	l.policy.ReadOnly = slices.DeleteFunc(l.policy.ReadOnly, func(path string) bool { return path == f.Path })
	l.policy.Filtered = append(l.policy.Filtered, f)
}

// replace stores what the command has renamed onto a filtered file, or refuses it.
func (l *launch) replace(path string, content []byte) bool {
	var err error
	switch {
	case path == l.trustFile():
		err = rewrite(path, content, 0o600, l.addTrust)
	case slices.Contains(l.policy.Filtered, sandbox.Filtered{Path: path}):
		err = rewrite(path, content, 0o666, l.checkConfig)
	default:
		err = os.WriteFile(l.scratch.copyFile(), content, 0o600)
	}
	if err != nil {
		l.notes.notice(api.Notice{Text: fmt.Sprintf("%s was not changed: %v", path, err)})
	}
	return err == nil
}

// rewrite stores what accept makes of a file's present and proposed content. It
// writes in place, because a rename would shake off the sandbox's mount. The
// command's own file holds the new content until this is done.
func rewrite(path string, content []byte, mode fs.FileMode, accept func(before, content []byte) ([]byte, error)) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if content, err = accept(before, content); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	padding := strings.Repeat("\n", max(len(before)-len(content), 0)) // so that no reader sees the old tail
	_, err = file.Write(append(content, padding...))
	return errors.Join(err, file.Truncate(int64(len(content))), file.Close())
}
