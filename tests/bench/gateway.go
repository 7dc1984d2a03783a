package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"agentctl/broker/scan/scantest"
)

func init() {
	add := func(order int, name, job string, goal float64) {
		rows = append(rows, row{order: order, name: name, unit: "ms", baseline: "floor", goal: goal, measure: load(job, "median_ms", sourceText)})
	}
	add(100, "gateway: 4 KiB request", "-kib 4", 1.5)
	add(100, "gateway: 256 KiB, all new text", "-kib 256", 1.75)
	add(100, "gateway: 2 MiB, all new text", "-kib 2048", 1.5)
	add(100, "gateway: 256 KiB conversation, a turn added", "-kib 256 -grow", 1.5)
	add(100, "gateway: stream of 1,000 events", "-events 1000", 1)
	rows = append(rows, row{
		order: 100, name: "gateway: 4 KiB, 16 connections", unit: "req/s", baseline: "floor", goal: 0.6, atLeast: true,
		measure: load("-kib 4 -c 16", "per_second", sourceText),
	})
	for _, way := range [][2]string{
		{"Chat Completions", "-format chat"}, {"Responses", "-format responses"}, {"Gemini", "-format gemini"},
		{"HTTP/2", "-h2"}, {"WebSocket", "-ws"}, {"base URL", "-base"},
	} {
		add(110, "way: "+way[0]+", 256 KiB", way[1]+" -kib 256", 2)
		add(110, "way: "+way[0]+", 1,000 events", way[1]+" -events 1000", 1.25)
	}
	add(100, "gateway: small downloads in turn, archives", "-small archive", 1.5)
	add(100, "gateway: small downloads in turn, listings", "-small listing", 1.5)
	add(110, "way: a download of 1 GB", "-download 1000", 1.25)
	for _, text := range scantest.Texts[1:] {
		rows = append(rows, row{order: 120, name: "text: 256 KiB of " + text.Name, unit: "ms", baseline: "floor", goal: 2, measure: load("-kib 256", "median_ms", text)})
	}
}

// Another proxy must be told where the mock is before the benchmark starts.
var (
	mockPort = flag.Int("mock-port", 0, "loopback `port` for the mock provider, api.mock.test")
	mockDir  = flag.String("mock-dir", "", "`directory` that keeps the mock's root, ca.pem, between runs")
	peerURL  = flag.String("proxy-target", "https://api.mock.test", "`URL` by which the other proxy reaches the mock")
)

// A lab is the mock provider, and a load generator behind each proxy.
type lab struct {
	bench         *bench
	dir           string
	mock, loadgen string
	work          string       // the workspace of the first generator
	generators    []*generator // behind the gateway, the floor, and perhaps another proxy
}

func load(job, figure string, text scantest.Text) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		l, err := b.lab()
		if err != nil {
			return figures{}, err
		}
		file, err := l.offer(text, l.work)
		if err != nil {
			return figures{}, err
		}
		var sides []sampler
		for _, g := range l.generators {
			sides = append(sides, func() (float64, error) { return g.run("-d 100ms -text "+file+" "+job, figure) })
		}
		var note string
		if len(sides) > 2 {
			// Another proxy may drop a request now and then. Its figure is for the bursts that it completes.
			burst, failures := sides[2], 0
			sides[2] = func() (float64, error) {
				for range 20 {
					v, err := burst()
					if err == nil {
						return v, nil
					}
					failures++
					note = fmt.Sprintf("(other proxy failed %d bursts: %.60s) ", failures, err)
				}
				return 0, nil
			}
		}
		m, err := b.medians(sides...)
		if err != nil {
			return figures{}, err
		}
		m = append(m, 0)
		return figures{Value: m[0], Baseline: m[1], Peer: m[2], PeerName: "other proxy", Note: note}, nil
	}
}

// offer puts a text in a workspace, where a confined generator can read it too.
func (l *lab) offer(text scantest.Text, work string) (string, error) {
	file, err := l.bench.text(text)
	if err != nil {
		return "", err
	}
	offered := filepath.Join(work, filepath.Base(file))
	if err := os.Link(file, offered); !errors.Is(err, fs.ErrExist) {
		return offered, err
	}
	return offered, nil
}

var sharedLab *lab

func (b *bench) lab() (*lab, error) {
	if sharedLab != nil {
		return sharedLab, nil
	}
	l := &lab{bench: b, dir: b.dir, loadgen: filepath.Join(b.dir, "loadgen")}
	if err := l.startMock(); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(l.mock)
	floor, err := l.serve("plain", "-dir", l.dir, "-mock", port)
	if err != nil {
		return nil, err
	}
	h, governed, err := l.governed()
	if err != nil {
		return nil, err
	}
	l.work, l.generators = h.work, []*generator{governed}
	others := [][]string{{"-proxy", "http://" + floor, "-ca", filepath.Join(l.dir, "ca.pem")}}
	if b.peerProxy != "" {
		others = append(others, []string{"-proxy", b.peerProxy, "-ca", b.peerCA, "-origin", *peerURL})
	}
	for _, flags := range others {
		g, err := l.start(exec.Command(l.loadgen, append([]string{"jobs"}, flags...)...))
		if err != nil {
			return nil, err
		}
		l.generators = append(l.generators, g)
	}
	sharedLab = l
	return l, nil
}

func (l *lab) startMock() (err error) {
	if *mockDir != "" {
		if l.dir, err = filepath.Abs(*mockDir); err != nil {
			return err
		}
	}
	if err := l.bench.build(l.bench.dir, "agentctl/tests/loadgen"); err != nil {
		return err
	}
	l.mock, err = l.serve("mock", "-dir", l.dir, "-port", fmt.Sprint(*mockPort))
	return err
}

// governed starts a broker of its own, and a load generator in a confined run.
func (l *lab) governed() (*home, *generator, error) {
	h, err := l.bench.newHome("")
	if err != nil {
		return nil, nil, err
	}
	config := fmt.Sprintf(`{"routes": [{"host": "api.mock.test", "provider": "anthropic", %[1]s},
		{"host": "api.anthropic.com", %[1]s}, {"host": "files.mock.test", %[1]s}]}`,
		fmt.Sprintf(`"address": %q, "ca": %q`, l.mock, filepath.Join(l.dir, "ca.pem")))
	if err := errors.Join(
		os.WriteFile(filepath.Join(h.state, "config.json"), []byte(config), 0o600),
		os.Link(l.loadgen, filepath.Join(h.work, "loadgen")),
	); err != nil {
		return nil, nil, err
	}
	g, err := l.start(h.command("agentctl", "run", "--", "./loadgen", "jobs"))
	return h, g, err
}

// serve starts one of loadgen's servers, and returns its address.
func (l *lab) serve(args ...string) (address string, err error) {
	g, err := l.start(exec.Command(l.loadgen, args...))
	if err == nil {
		_, err = fmt.Fscanln(g.out, &address)
	}
	return address, err
}

// A generator is a running loadgen.
type generator struct {
	in  io.Writer
	out *bufio.Reader
}

func (l *lab) start(cmd *exec.Cmd) (*generator, error) {
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	l.bench.cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return &generator{in, bufio.NewReader(out)}, nil
}

// run has the generator do one job, and returns one of its figures.
func (g *generator) run(job, figure string) (float64, error) {
	fmt.Fprintln(g.in, job)
	line, err := g.out.ReadBytes('\n')
	if err != nil {
		return 0, fmt.Errorf("the load generator stopped: %w", err)
	}
	var failed struct{ Error string }
	if json.Unmarshal(line, &failed) == nil && failed.Error != "" {
		return 0, errors.New(failed.Error)
	}
	var all map[string]float64
	err = json.Unmarshal(line, &all)
	return all[figure], err
}
