// Agent-helper places or removes Claude Code's managed-settings.json, and does
// nothing else. It is run through sudo, takes no path and reads no environment.
//
//	agent-helper place OLD NEW <CONTENT
//	agent-helper remove [OLD]
//
// OLD and NEW are SHA-256 digests in hex, of the file that the administrator
// was shown ("none" for no file) and of the content. Without OLD, remove undoes
// agentctl's file if there is one, and otherwise succeeds and changes nothing.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"agentctl/helper/managed"
)

var errUsage = errors.New("usage: agent-helper place OLD NEW <CONTENT | remove [OLD]")

func main() {
	self, err := os.Executable()
	if err == nil {
		err = helper{tree: managed.System}.run(self, os.Args[1:], os.Stdin)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "agent-helper:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func (h helper) run(self string, args []string, stdin io.Reader) error {
	var act func() error
	switch {
	case len(args) == 3 && args[0] == "place":
		act = func() error { return h.place(args[1], args[2], stdin) }
	case len(args) == 2 && args[0] == "remove" && args[1] != "":
		act = func() error { return h.remove(args[1]) }
	case len(args) == 1 && args[0] == "remove":
		act = func() error { return h.remove("") }
	default:
		return errUsage
	}
	if os.Geteuid() != int(h.tree.Owner) {
		return errors.New("not root: agentctl runs this program through sudo")
	}
	if err := h.tree.CheckProgram(self); err != nil {
		return err
	}
	return act()
}
