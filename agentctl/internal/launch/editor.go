package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/term"

	"agentctl/agentctl/internal/editor"
	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
)

var editorShare = action.Shared{Mode: action.ShareEditor}

// withEditor adds the share of the editor if the harness's own flag asks for one, and then the port of its relay.
func (l *launch) withEditor(shares []action.Shared) (_ []action.Shared, err error) {
	if !l.wired || l.harness.Editor == nil || l.NoSandbox || l.inSandbox {
		return shares, nil
	}
	if !slices.Contains(l.Command, l.harness.Editor.Flag) && !slices.Contains(shares, editorShare) {
		return shares, nil
	}
	if l.editor, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
		return nil, fmt.Errorf("sharing the editor: %w", err)
	}
	l.afterwards(func() { l.editor.Close() })
	return slices.Concat(shares, []action.Shared{editorShare, {Mode: action.SharePort, Port: l.editorPort()}}), nil
}

func (l *launch) editorPort() uint16 { return l.editor.Addr().(*net.TCPAddr).AddrPort().Port() }

// offerEditor serves the relay, and has the harness find it where it looks for editors.
func (l *launch) offerEditor() error {
	if l.editor == nil || l.plan.Copy == nil {
		return nil
	}
	e, port := l.harness.Editor, strconv.Itoa(int(l.editorPort()))
	relay := &editor.Relay{
		Editor: e, Dir: filepath.Join(l.plan.Copy.Dir, e.Locks), Preferred: l.vars[e.PortVariable],
		Workspace: l.Workspace, Token: rand.Text(),
		Shared:  func() bool { return slices.Contains(l.shares(), editorShare) },
		Refused: l.refuseEditor,
	}
	server := &http.Server{
		Handler: relay, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return l.ctx },
	}
	go func() { _ = server.Serve(l.editor) }()

	lock := editor.Lock{Folders: []string{l.Workspace}, Transport: "ws", Token: relay.Token}
	for _, found := range relay.Find() {
		lock.Name = cmp.Or(lock.Name, found.Name)
	}
	name := e.Locks + "/" + port + ".lock"
	l.vars[e.PortVariable] = port
	l.afterwards(func() { _ = l.plan.Copy.Give(name, nil) }) // the harness clears away one that is left
	return l.plan.Copy.Give(name, settings.Encode(lock))
}

func (l *launch) refuseEditor(what, why string) {
	l.refuse(action.Refusal{What: "ask the editor for", Target: what, Why: why})
}

// screenACP returns the command's descriptors. A confined ACP agent gets pipes in place of the editor's own, and
// the caller closes those once the keeper has them.
func (l *launch) screenACP() (files, pipes []*os.File, err error) {
	files = slices.Clone(l.files())
	if l.NoSandbox || l.Streams != nil || !editor.SpeaksACP(l.Command) || term.IsTerminal(int(os.Stdin.Fd())) {
		return files, nil, nil
	}
	in, toAgent, errIn := os.Pipe()
	fromAgent, out, errOut := os.Pipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, nil, err
	}
	go func() {
		defer toAgent.Close()
		editor.ToAgent(toAgent, os.Stdin)
	}()
	var copying sync.WaitGroup
	copying.Go(func() {
		defer fromAgent.Close()
		editor.ToEditor(os.Stdout, toAgent, fromAgent, l.refuseEditor)
	})
	l.afterwards(copying.Wait)
	files[0], files[1] = in, out
	return files, files[:2], nil
}
