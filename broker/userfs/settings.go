package userfs

import (
	"errors"
	"io/fs"
	"os"
)

// Settings is Local for a file that is optional. A link that leads nowhere is
// an error there, so that it is not taken for having no settings.
var Settings FS = settings{}

type settings struct{ local }

func (s settings) Stat(path string) (Info, error) {
	info, err := s.local.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return info, errors.New(path + " is a link to " + target + ", which does not exist")
		}
	}
	return info, err
}

func (s settings) Read(path string) ([]byte, error) {
	if _, err := s.Stat(path); err != nil {
		return nil, err
	}
	return s.local.Read(path)
}
