package launch

import (
	"context"
	"os"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// serveClouds gives the broker the keys of the user's cloud logins, when a request needs them.
func (l *launch) serveClouds(conn *rpc.Conn) {
	if l.inRun { // it has stand-ins only
		return
	}
	clouds := l.env.Clouds()
	api.GetCloudKeys.Serve(conn, func(_ context.Context, login api.CloudLogin, _ []*os.File) (api.CloudKeys, error) {
		return clouds.Keys(login)
	})
}
