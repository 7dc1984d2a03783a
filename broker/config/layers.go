package config

import (
	"errors"
	"io/fs"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// WatchBroker follows the configuration that a broker obeys. For a system
// broker, each top-level key of the administrator's file replaces the user's.
func WatchBroker(layout dirs.Layout) *Watched[Config] {
	if !layout.System {
		return Watch(layout.ConfigFile())
	}
	enrolment, _ := dirs.Enrolled(layout.UID) // the broker checked that as it started
	return watchUnder(dirs.AdminConfig, layout.ConfigFile(), enrolment.Name)
}

func watchUnder(adminFile, userFile, userName string) *Watched[Config] {
	return &Watched[Config]{FS: overlaid{userfs.Local, adminFile}, Path: userFile,
		Parse: func(name string, data []byte) (*Config, error) {
			c, err := Parse(name, data)
			if err == nil && c.OTLP.Endpoint != "" {
				// A collector wants the person, and would be told the service account.
				attributes := map[string]string{"user.name": userName}
				maps.Copy(attributes, c.OTLP.Attributes)
				c.OTLP.Attributes = attributes
			}
			return c, err
		}}
}

// overlaid shows a config file with the administrator's laid over it.
type overlaid struct {
	userfs.FS
	admin string
}

// Stat returns a value that changes when either file does.
func (o overlaid) Stat(user string) (both userfs.Info, _ error) {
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
