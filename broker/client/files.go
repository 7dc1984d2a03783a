package client

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/broker/userfs"
)

// ServeFiles lets a system broker see the user's files through conn. Call it
// before creating a run.
func ServeFiles(conn *rpc.Conn) {
	api.ResolveFile.Serve(conn, func(_ context.Context, p api.Path, _ []*os.File) (api.Path, error) {
		path, err := userfs.Local.Resolve(p.Path)
		return api.Path{Path: path}, err
	})
	api.StatFile.Serve(conn, func(_ context.Context, p api.Path, _ []*os.File) (api.File, error) {
		info, err := userfs.Local.Stat(p.Path)
		return found(api.File{Info: info}, err)
	})
	api.ReadFile.Serve(conn, func(_ context.Context, p api.Path, _ []*os.File) (api.File, error) {
		data, err := userfs.Local.Read(p.Path)
		return found(api.File{Data: data}, err)
	})
	api.ListFiles.Serve(conn, func(_ context.Context, p api.Path, _ []*os.File) (api.File, error) {
		names, err := userfs.Local.List(p.Path)
		return found(api.File{Names: names}, err)
	})
}

func found(file api.File, err error) (api.File, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return api.File{Missing: true}, nil
	}
	return file, err
}
