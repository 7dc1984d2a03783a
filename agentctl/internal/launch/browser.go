package launch

import (
	"bufio"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
)

// maxLoginPages is how often one run may open the user's browser.
const maxLoginPages = 5

// browserScript is a confined run's $BROWSER. It hands a login's page to the launcher, and refuses any other.
const browserScript = `#!/bin/sh
case $1 in
%s) printf '%%s\n' "$1" >%s ;;
*) printf 'agentctl: a run cannot open the browser; ask the user to open %%s\n' "$1" >&2; exit 1 ;;
esac
`

// offerBrowser lets a confined harness log in, though it can reach no desktop and nothing can reach it.
func (l *launch) offerBrowser() error {
	if l.NoSandbox || l.inSandbox || !l.wired {
		return nil
	}
	for _, pair := range l.harness.Login.Env {
		name, value, _ := strings.Cut(pair, "=")
		l.vars[name] = value
	}
	var pages []string
	for _, page := range l.harness.Login.Pages {
		pages = append(pages, "'https://"+page.Host+page.Path+"?'*")
	}
	if pages == nil {
		return nil
	}
	pipe, script := filepath.Join(l.scratch.Work(), "browser"), filepath.Join(l.scratch.Given(), "browser")
	quoted, err := syntax.Quote(pipe, syntax.LangPOSIX)
	if err = errors.Join(err, unix.Mkfifo(pipe, 0o600)); err != nil {
		return err
	}
	requests, err := os.OpenFile(pipe, os.O_RDWR, 0) // as a writer too, so that it never ends
	if err != nil {
		return err
	}
	l.afterwards(func() { requests.Close() })
	go l.openLoginPages(bufio.NewScanner(requests))
	l.vars["BROWSER"] = script
	return os.WriteFile(script, fmt.Appendf(nil, browserScript, strings.Join(pages, "|"), quoted), 0o700)
}

// openLoginPages opens each page in the user's browser, after publishing the port to which the browser will return.
func (l *launch) openLoginPages(requests *bufio.Scanner) {
	var published []int
	for opened := 0; opened < maxLoginPages && requests.Scan(); opened++ {
		page, port := loginPage(l.harness, requests.Text())
		if page == nil {
			continue
		}
		if port != 0 && !slices.Contains(published, port) {
			if err := l.publishCallback(port); err != nil {
				l.notes.say("the login cannot finish in the browser: " + err.Error())
				continue
			}
			published = append(published, port)
		}
		l.openInBrowser(page.String())
	}
}

// loginPage returns the page if it is one of the harness's, and the port on loopback to which it returns, or 0.
func loginPage(h *harness.Harness, text string) (*url.URL, int) {
	page, err := url.Parse(text)
	if err != nil || page.Scheme != "https" || page.User != nil {
		return nil, 0
	}
	if !slices.Contains(h.Login.Pages, harness.Endpoint{Host: page.Host, Path: page.EscapedPath()}) {
		return nil, 0
	}
	back, err := url.Parse(page.Query().Get("redirect_uri"))
	if err != nil || (back.Hostname() != "localhost" && back.Hostname() != "127.0.0.1") {
		return page, 0
	}
	port, _ := strconv.ParseUint(back.Port(), 10, 16) // without one there is nothing to publish
	return page, int(port)
}

// openInBrowser says nothing if there is no browser, since the harness shows the address too.
func (l *launch) openInBrowser(address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(l.tools.Find(opener), address)
	cmd.Dir, cmd.Env = "/", l.Environ
	go func() { _ = cmd.Run() }()
}

func (l *launch) publishCallback(port int) error {
	if !ownNetwork {
		return nil
	}
	l.firstOffer(uint16(port)) // so that nobody is asked about it as a server
	shared := action.Shared{Mode: action.SharePublish, Port: uint16(port)}
	answer, err := api.RequestShare.Call(l.ctx, l.broker(), api.ShareRequest{Run: l.info().ID, Share: shared, Login: true})
	if err == nil && answer.Verdict != action.Allow {
		return errors.New(answer.Reason)
	}
	return err
}
