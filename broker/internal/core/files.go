package core

import (
	"context"
	"io/fs"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/broker/userfs"
)

// ownerTimeout denies a call whose run's owner has stopped answering.
const ownerTimeout = 10 * time.Second

// ownerFiles sees the user's files through the connection that owns a run.
type ownerFiles struct{ conn *rpc.Conn }

func askOwner[R any](conn *rpc.Conn, method api.Method[api.Path, R], path string) (R, error) {
	ctx, cancel := context.WithTimeout(context.Background(), ownerTimeout)
	defer cancel()
	return method.Call(ctx, conn, api.Path{Path: path})
}

func (o ownerFiles) find(method api.Method[api.Path, api.File], path string) (api.File, error) {
	file, err := askOwner(o.conn, method, path)
	if file.Missing {
		err = fs.ErrNotExist
	}
	return file, err
}

func (o ownerFiles) Resolve(path string) (string, error) {
	resolved, err := askOwner(o.conn, api.ResolveFile, path)
	return resolved.Path, err
}

func (o ownerFiles) Stat(path string) (userfs.Info, error) {
	file, err := o.find(api.StatFile, path)
	return file.Info, err
}

func (o ownerFiles) Read(path string) ([]byte, error) {
	file, err := o.find(api.ReadFile, path)
	return file.Data, err
}

func (o ownerFiles) List(dir string) ([]string, error) {
	file, err := o.find(api.ListFiles, dir)
	return file.Names, err
}
