// Command agent-mcp is what agentctl mcp serve runs: an MCP server on standard
// input and output.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"agentctl/agentctl/internal/mcpserve"
	"agentctl/platform/peer"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "agent-mcp:", err)
		os.Exit(1)
	}
}

func run() error {
	// Its connection may be enrolled, so no other process may borrow it.
	if err := peer.Shield(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return mcpserve.Run(ctx)
}
