package api

import "agentctl/broker/userfs"

// Methods that a system broker calls on a run's owner, since it cannot see the
// user's files. They mirror files.FS.
var (
	ResolveFile = Method[Path, Path]{Name: "file.resolve"}
	StatFile    = Method[Path, File]{Name: "file.stat"}
	ReadFile    = Method[Path, File]{Name: "file.read"}
	ListFiles   = Method[Path, File]{Name: "file.list"}
)

// A Path is absolute.
type Path struct {
	Path string `json:"path"`
}

// A File is what was found at a path.
type File struct {
	Missing bool        `json:"missing,omitzero"`
	Info    userfs.Info `json:"info,omitzero"`
	Data    []byte      `json:"data,omitzero"`
	Names   []string    `json:"names,omitzero"`
}
