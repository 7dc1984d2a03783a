// Command provider is the guest's model provider. It answers a request that
// holds "run: LINE;" with a call of that shell line.
//
//	provider DIR
//
// It writes DIR/ca.pem and then DIR/config.json, which routes the model hosts
// and api.example.com to it. http://127.0.0.1:9000 lists what it has received.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"agentctl/platform/durable"
	"agentctl/tests/support/mock"
)

var order = regexp.MustCompile(`run: ([^;"]*);`)

func main() {
	server, err := mock.Start(func(r *mock.Request) mock.Turn {
		if m := order.FindSubmatch(r.Body); m != nil {
			return mock.Turn{Calls: []mock.Call{mock.Shell(string(m[1]))}}
		}
		return mock.Turn{Text: mock.Done}
	})
	must(err)
	ln, err := net.Listen("tcp", "127.0.0.1:9000")
	must(err)
	ca := filepath.Join(os.Args[1], "ca.pem")
	must(os.WriteFile(ca, server.CA, 0o644))
	must(durable.WriteFile(filepath.Join(os.Args[1], "config.json"), []byte(`{"routes": `+server.Routes(ca, "api.example.com")+"}\n"), 0o644))
	must(http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, r := range server.Requests() {
			fmt.Fprintf(w, "%s %s%s %q %s\n", r.Method, r.Host, r.Path, r.Header.Get("Authorization"), r.Body)
		}
	})))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
