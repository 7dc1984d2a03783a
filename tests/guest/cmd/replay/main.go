// Command replay makes a good handshake with the host that this user has joined,
// sends the same bytes on a second connection, and says whether the host hung up.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
)

type recorder struct {
	net.Conn
	sent []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, p...)
	return r.Conn.Write(p)
}

func main() {
	link := must(vmlink.Joined(must(dirs.Find())))
	first := &recorder{Conn: must(link.Dial(context.Background(), link.Address))}
	if _, err := vmlink.Open(first, link.Key, link.Host, vmlink.Request{Channel: vmlink.AgentChannel}); err != nil {
		log.Fatal("the first handshake failed: ", err)
	}
	second := must(link.Dial(context.Background(), link.Address))
	must(second.Write(first.sent))
	_ = second.SetReadDeadline(time.Now().Add(vmlink.Timeout / 2))
	if _, err := io.Copy(io.Discard, second); !errors.Is(err, os.ErrDeadlineExceeded) {
		fmt.Println("the host hung up")
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
