package trail

import (
	"context"
	"io"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
)

// Remote returns the store of the broker at the other end of an operator connection.
func Remote(ctx context.Context, conn *rpc.Conn) audit.Store { return remote{ctx: ctx, conn: conn} }

// remote is the store, and with a name it is also one open file.
type remote struct {
	ctx  context.Context
	conn *rpc.Conn
	name string
}

func (r remote) Index() (audit.Index, error) {
	got, err := api.AuditIndex.Call(r.ctx, r.conn, api.None{})
	index := audit.Index{Key: got.Key, Head: got.Head}
	for _, file := range got.Files {
		index.Files = append(index.Files, audit.File{Name: file.Name, Size: file.Size})
	}
	return index, err
}

func (r remote) Open(name string) (audit.Reader, error) {
	r.name = name
	return r, nil
}

func (r remote) SealRange(since, until time.Time) ([]byte, error) {
	head, err := api.AuditRange.Call(r.ctx, r.conn, api.Period{Since: since, Until: until})
	return head.Data, err
}

func (r remote) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		got, err := api.AuditRead.Call(r.ctx, r.conn, api.ChainRange{
			Name: r.name, Offset: offset + int64(n), Size: int64(len(p) - n),
		})
		if err != nil {
			return n, err
		}
		if len(got.Data) == 0 {
			return n, io.EOF
		}
		n += copy(p[n:], got.Data)
	}
	return n, nil
}

func (remote) Close() error { return nil }
