// Command demo shows a scripted agent governed by the real broker, against a
// mock provider on loopback. It works in a scratch home, which it removes. Each
// claim that it prints is checked, and it fails if one does not hold.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	var err error
	switch flag.Parse(); flag.Arg(0) {
	case "work":
		err = work()
	case "deploy":
		err = deploy()
	case "dial":
		err = dial(flag.Arg(1))
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = show(ctx)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
