package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	"agentctl/platform/dirs"
)

func init() {
	rows = append(rows, row{order: 630, name: "ui: open 5,000 steps and 100,000 files", unit: "ms", goal: 2000, measure: pageTime})
}

// pageTime makes a long run, in which each step edits ten files and creates ten, and times its page.
func pageTime(b *bench) (figures, error) {
	const steps = "for i in $(seq 5000); do "
	h, err := b.repository()
	if err != nil {
		return figures{}, err
	}
	if err := h.shell("mkdir $(seq 5000); " + steps + "for j in 0 1 2 3 4 5 6 7 8 9; do : > $i/old$j; done; done"); err != nil {
		return figures{}, err
	}
	id, err := h.command("agentctl", "run", "--", "/bin/sh", "-ec", steps+beginStep+`
		for j in 0 1 2 3 4 5 6 7 8 9; do echo $i >> $i/old$j; echo $i > $i/new$j; done
		done; printf %s "$`+dirs.RunVariable+`"`).Output()
	if err != nil {
		return figures{}, fmt.Errorf("the long run: %w", err)
	}
	ms, err := b.medians(func() (float64, error) { return h.openRun(string(id)) })
	return figures{Value: append(ms, 0)[0]}, err
}

// openRun times agentctl ui from its start until a client has all of a run's view.
func (h *home) openRun(id string) (float64, error) {
	ui, start := h.command("agentctl", "ui", "--no-open"), time.Now()
	out, err := ui.StdoutPipe()
	if err := errors.Join(err, ui.Start()); err != nil {
		return 0, err
	}
	defer ui.Wait()                          //nolint:errcheck // the sample is taken by then
	defer ui.Process.Signal(syscall.SIGTERM) //nolint:errcheck // it may have ended already
	link, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return 0, fmt.Errorf("agentctl ui printed no link: %w", err)
	}
	shell, err := h.get(strings.TrimSpace(link), "")
	key := regexp.MustCompile(`data-key="(\w+)"`).FindSubmatch(shell)
	if key == nil {
		return 0, errors.Join(err, fmt.Errorf("the page has no key: %.200s", shell))
	}
	origin, _, _ := strings.Cut(link, "/?")
	view, err := h.get(origin+"/view/run?id="+id, string(key[1]))
	took := milliseconds(time.Since(start))
	if err == nil && !regexp.MustCompile(`\b50,?000\b`).Match(view) {
		err = fmt.Errorf("the view does not count 50,000 new and 50,000 edited files: %.600s", bytes.TrimSpace(view))
	}
	return took, err
}

func (h *home) get(address, key string) ([]byte, error) {
	req, err := http.NewRequestWithContext(h.bench.ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Agentctl-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
