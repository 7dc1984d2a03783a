package config

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// WatchBroker follows the configuration that a broker obeys. Each top-level key of
// the administrator's file replaces the user's.
func WatchBroker(layout dirs.Layout) *Watched[Config] {
	userName := ""
	if layout.System {
		enrolment, _ := dirs.Enrolled(layout.UID) // the broker checked that as it started
		userName = enrolment.Name
	}
	return watchUnder(dirs.AdminConfig, layout.ConfigFile(), userName)
}

func watchUnder(adminFile, userFile, userName string) *Watched[Config] {
	parse := func(name string, data []byte) (*Config, error) {
		c, err := Parse(name, data)
		if err != nil {
			return nil, err
		}
		if c.OTLP.Endpoint != "" && userName != "" {
			// A collector wants the person, and would be told the service account.
			attributes := map[string]string{"user.name": userName}
			maps.Copy(attributes, c.OTLP.Attributes)
			c.OTLP.Attributes = attributes
		}
		fixed, err := Keys(adminFile)
		c.fixed = slices.Collect(maps.Keys(fixed))
		return c, err
	}
	return &Watched[Config]{
		FS: overlaid{userfs.Local, adminFile}, Path: userFile, Others: []string{adminFile}, Parse: parse,
	}
}

// overlaid shows a config file with the administrator's laid over it.
type overlaid struct {
	userfs.FS
	admin string
}

// bare reports whether the administrator has no file.
func (o overlaid) bare() bool {
	_, err := o.FS.Stat(o.admin)
	return errors.Is(err, fs.ErrNotExist)
}

// Stat returns a value that changes when either file does.
func (o overlaid) Stat(user string) (both userfs.Info, _ error) {
	if o.bare() {
		return o.FS.Stat(user)
	}
	for _, path := range []string{user, o.admin} {
		info, err := o.FS.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return both, err
		}
		both.Modified = max(both.Modified, info.Modified)
		both.Mode ^= info.Mode
		both.Inode = (both.Inode*31+info.Inode)*1099511628211 + uint64(info.Modified) + uint64(info.Size)<<40
	}
	return both, nil
}

func (o overlaid) Read(user string) ([]byte, error) {
	if o.bare() {
		return o.FS.Read(user)
	}
	keys, err := Keys(user)
	fixed, adminErr := Keys(o.admin)
	if err = errors.Join(adminErr, err); err != nil {
		return nil, err
	}
	maps.Copy(keys, fixed)
	return json.Marshal(keys)
}

// Keys checks an optional config file, and returns its top-level keys.
func Keys(path string) (map[string]jsontext.Value, error) {
	keys := map[string]jsontext.Value{}
	data, err := userfs.Local.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return keys, nil
	case err != nil:
		return nil, err
	case len(data) == 0: // an editor that is saving must not lift the settings
		return nil, badFile("%s is empty: to have no settings, write {} or remove it", path)
	}
	if _, err := Parse(path, data); err != nil {
		return nil, err
	}
	own := map[string]jsontext.Value{}
	err = Decode(path, data, &own)
	maps.Copy(keys, own) // a file that holds null leaves own nil
	return keys, err
}
