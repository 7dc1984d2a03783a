package changes

import (
	"errors"

	"agentctl/platform/dirs"
)

// Drop stops holding the changes at or below paths, so that they are never put in place.
func (s Store) Drop(workspace string, paths []string) error {
	all, err := s.Held(workspace)
	changed := map[*Run]bool{}
	for _, h := range all {
		if dirs.WithinAny(paths, h.Path) {
			h.Run.Dropped, changed[h.Run] = append(h.Run.Dropped, h.Path), true
		}
	}
	for hold := range changed {
		err = errors.Join(err, appendLine(hold.path(infoName), hold.Info))
	}
	return err
}
