package confine

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox"
)

// filter makes a read-only file one that the launcher changes for the command.
func (c *Plan) filter(f sandbox.Filtered) {
	c.Policy.ReadOnly = slices.DeleteFunc(c.Policy.ReadOnly, func(path string) bool { return path == f.Path })
	c.Policy.Filtered = append(c.Policy.Filtered, f)
}

// Replace stores what the command has renamed onto a filtered file, or refuses it.
func (c *Plan) Replace(path string, content []byte) (err error) {
	switch {
	case path == c.trustFile():
		err = rewrite(path, content, 0o600, c.addTrust)
	default:
		err = os.WriteFile(copyFile(c.Scratch), content, 0o600)
	}
	return err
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

// Filters reports whether path is a filtered file.
func (c *Plan) Filters(path string) bool {
	return slices.ContainsFunc(c.Policy.Filtered, func(f sandbox.Filtered) bool { return f.Path == path })
}
