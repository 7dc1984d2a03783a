// Command agentctl launches coding agents under the broker, and is the
// operator's interface to it.
package main

import (
	"os"

	"agentctl/agentctl/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
