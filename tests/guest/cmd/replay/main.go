// Command replay makes a good handshake with the host that this user has joined,
// sends the same bytes on a second connection, and prints the host's answers.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"net"

	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
)

type recorder struct {
	net.Conn
	sent [][]byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, bytes.Clone(p))
	return r.Conn.Write(p)
}

func main() {
	link := must(vmlink.Joined(must(dirs.Find())))
	first := &recorder{Conn: must(link.Dial(context.Background(), link.Address))}
	if err := vmlink.Open(first, link.Key, link.Host, link.Address.Port, vmlink.Request{Channel: vmlink.AgentChannel}); err != nil {
		log.Fatal("the first handshake failed: ", err)
	}
	second := must(link.Dial(context.Background(), link.Address))
	answers := bufio.NewReader(second)
	for _, line := range first.sent {
		must(second.Write(line))
		fmt.Print(must(answers.ReadString('\n')))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
