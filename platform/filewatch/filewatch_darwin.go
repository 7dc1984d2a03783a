package filewatch

// On macOS nothing is watched, so callers look at their files each time.
type queue struct{}

func (*queue) add(string) bool { return false }
func (*queue) drain() bool     { return false }
func (*queue) reset()          {}
