// Command loadgen measures what an intercepting proxy adds to the requests that
// a coding agent sends to a model provider. It listens and dials on loopback only.
//
// To measure the broker by hand, start "loadgen mock", give the broker the route
// {"host": "api.mock.test", "address": ADDRESS, "ca": "DIR/ca.pem", "provider":
// "anthropic"}, and start "agentctl run -- loadgen run -text FILE".
package main

import (
	"flag"
	"fmt"
	"os"
)

const usage = `usage: loadgen COMMAND [flags]   (COMMAND -h lists the flags)

  mock    serve a mock model provider over TLS, and print its address
  plain   serve a TLS-intercepting proxy that inspects nothing, and print its address
  run     send load, and print the measurements as JSON
  jobs    as run, once for each line of flags on standard input, on warm connections
  turns   act as a harness that writes the files that the model asks for
`

func main() {
	commands := map[string]func(*flag.FlagSet, []string) error{
		"mock": mockCommand, "plain": plainCommand, "run": runCommand, "jobs": jobsCommand, "turns": turnsCommand,
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	name := os.Args[1]
	if err := commands[name](flag.NewFlagSet(name, flag.ExitOnError), os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "loadgen %s: %v\n", name, err)
		os.Exit(1)
	}
}
