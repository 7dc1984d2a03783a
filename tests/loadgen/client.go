package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
)

// turnsPerConversation is how many turns are added before a new conversation
// starts, so its cold first request is one sample in seventeen.
const turnsPerConversation = 16

// A client is one way to the mock.
type client struct {
	origin  string
	proxy   *url.URL
	h1, h2  *http.Client
	corpora map[string]*corpus // by file
}

// newClient adds its flags to fs, and parses args.
func newClient(fs *flag.FlagSet, args []string) (*client, error) {
	c := &client{corpora: map[string]*corpus{}}
	fs.StringVar(&c.origin, "origin", "https://"+mockHost, "`URL` by which the proxy reaches the mock")
	proxy := fs.String("proxy", os.Getenv("HTTPS_PROXY"), "`URL` of a proxy on loopback")
	ca := fs.String("ca", os.Getenv("SSL_CERT_FILE"), "`file` of roots to trust")
	_ = fs.Parse(args)

	var err error
	if c.proxy, err = url.Parse(*proxy); err != nil || c.proxy.Hostname() != "localhost" && !net.ParseIP(c.proxy.Hostname()).IsLoopback() {
		return nil, errors.New("the proxy is not on loopback")
	}
	config, err := clientTLS(*ca)
	if err != nil {
		return nil, err
	}
	through := func(h2 bool) *http.Client {
		return &http.Client{Transport: &http.Transport{
			Proxy: func(r *http.Request) (*url.URL, error) {
				if r.URL.Host == c.proxy.Host {
					return nil, nil
				}
				return c.proxy, nil
			},
			TLSClientConfig: config.Clone(), ForceAttemptHTTP2: h2, MaxIdleConnsPerHost: 64, DisableCompression: true,
		}}
	}
	c.h1, c.h2 = through(false), through(true)
	return c, nil
}

// A job is one burst of requests.
type job struct {
	text, format, small                string
	kib, events, connections, download int
	grow, h2, socket, base             bool
	duration                           time.Duration
}

func newJob(fs *flag.FlagSet) *job {
	j := new(job)
	fs.StringVar(&j.text, "text", "text", "`file` of text to make requests from")
	fs.StringVar(&j.format, "format", "messages", "messages, chat, responses or gemini")
	fs.IntVar(&j.kib, "kib", 4, "request size in KiB")
	fs.IntVar(&j.events, "events", 0, "have the reply stream this many deltas")
	fs.IntVar(&j.connections, "c", 1, "concurrent connections")
	fs.IntVar(&j.download, "download", 0, "fetch this many `MB` from "+filesHost+", and ask no model")
	fs.StringVar(&j.small, "small", "", "fetch a small `archive or listing` from "+filesHost+", and ask no model")
	fs.BoolVar(&j.grow, "grow", false, "send the previous request plus one turn, and not all new text")
	fs.BoolVar(&j.h2, "h2", false, "speak HTTP/2 to the proxy")
	fs.BoolVar(&j.socket, "ws", false, "send each request as a WebSocket message, in the responses format")
	fs.BoolVar(&j.base, "base", false, "use the proxy's base URL, /anthropic")
	fs.DurationVar(&j.duration, "d", time.Second, "start no request after this long")
	return j
}

func runCommand(fs *flag.FlagSet, args []string) error {
	j := newJob(fs)
	c, err := newClient(fs, args)
	if err != nil {
		return err
	}
	return c.run(j)
}

func jobsCommand(fs *flag.FlagSet, args []string) error {
	c, err := newClient(fs, args)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		fs := flag.NewFlagSet("job", flag.ExitOnError)
		j := newJob(fs)
		_ = fs.Parse(strings.Fields(lines.Text()))
		if err := c.run(j); err != nil {
			_ = json.NewEncoder(os.Stdout).Encode(map[string]string{"error": err.Error()})
		}
	}
	return lines.Err()
}

// run prints a job's measurements. It fails if any request does.
func (c *client) run(j *job) (err error) {
	if j.socket {
		j.format = "responses"
	}
	if formats[j.format] == nil {
		return fmt.Errorf("there is no format %q", j.format)
	}
	if c.corpora[j.text] == nil {
		if c.corpora[j.text], err = loadCorpus(j.text); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), j.duration+2*time.Minute)
	defer cancel()
	var group errgroup.Group
	times := make([][]time.Duration, j.connections)
	start := time.Now()
	for i := range times {
		group.Go(func() (err error) {
			times[i], err = c.converse(ctx, j, start.Add(j.duration))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	elapsed, all := time.Since(start), slices.Concat(times...)
	slices.Sort(all)
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"requests":   float64(len(all)),
		"median_ms":  all[len(all)/2].Seconds() * 1000,
		"p99_ms":     all[len(all)*99/100].Seconds() * 1000,
		"per_second": float64(len(all)) / elapsed.Seconds(),
	})
}

// converse sends requests one after another, at least one, and returns their times.
func (c *client) converse(ctx context.Context, j *job, end time.Time) (times []time.Duration, err error) {
	conv := &conversation{corpus: c.corpora[j.text], format: formats[j.format], stream: j.events > 0}
	var reply bytes.Buffer
	send := func(body []byte) error { return c.request(ctx, j, body, &reply) }
	if j.socket {
		conn, _, err := websocket.Dial(ctx, c.address(j), &websocket.DialOptions{HTTPClient: c.h1, HTTPHeader: j.header()}) //nolint:bodyclose // the body is the socket
		if err != nil {
			return nil, err
		}
		defer conn.CloseNow() //nolint:errcheck // the samples are taken by then
		send = func(body []byte) error { return message(ctx, conn, body, &reply) }
	}
	for i := 0; i == 0 || time.Now().Before(end); i++ {
		if j.grow && i%(turnsPerConversation+1) != 0 {
			conv.addTurn()
		} else {
			conv.restart(j.kib << 10)
		}
		reply.Reset()
		body, start := conv.body(), time.Now()
		if err := send(body); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
		if bytes.Count(reply.Bytes(), []byte(deltaMark)) != j.events {
			return nil, errors.New("the stream lost events")
		}
	}
	return times, nil
}

func (c *client) address(j *job) string {
	switch {
	case j.download > 0:
		return fmt.Sprintf("%s/download/%d", strings.Replace(c.origin, mockHost, filesHost, 1), j.download)
	case j.small != "":
		return strings.Replace(c.origin, mockHost, filesHost, 1) + "/small/" + j.small
	case j.base:
		capability, _ := c.proxy.User.Password()
		return c.proxy.Scheme + "://" + c.proxy.Host + strings.ReplaceAll("/"+capability+"/anthropic", "//", "/") + formats[j.format].path
	}
	return c.origin + formats[j.format].path
}

func (j *job) header() http.Header {
	return http.Header{
		"Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"},
		"X-Api-Key": {"placeholder-for-agent"}, headerScript: {fmt.Sprint("events=", j.events)},
	}
}

// request fails unless both request and reply arrived whole.
func (c *client) request(ctx context.Context, j *job, body []byte, reply io.Writer) error {
	method, via := http.MethodPost, c.h1
	if j.download > 0 || j.small != "" {
		method, body, reply = http.MethodGet, nil, io.Discard
	}
	if j.h2 {
		via = c.h2
	}
	req, err := http.NewRequestWithContext(ctx, method, c.address(j), bytes.NewReader(body))
	if err != nil {
		return err
	}
	if body != nil {
		req.Header = j.header()
	}
	resp, err := via.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("status %d: %.300s", resp.StatusCode, text)
	}
	_, err = io.Copy(reply, resp.Body)
	return err
}

// message is request on a WebSocket.
func message(ctx context.Context, conn *websocket.Conn, body []byte, reply *bytes.Buffer) error {
	err := conn.Write(ctx, websocket.MessageText, body)
	for data := []byte(nil); err == nil && !bytes.Contains(data, []byte(lastOnSocket)); reply.Write(data) {
		if _, data, err = conn.Read(ctx); bytes.HasPrefix(data, []byte(`{"type":"error"`)) {
			err = fmt.Errorf("%.300s", data)
		}
	}
	return err
}
