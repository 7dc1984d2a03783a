package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// turnsPerConversation is how many turns are added before a new conversation
// starts, so its cold first request is one sample in seventeen.
const turnsPerConversation = 16

// A client is one way to the mock.
type client struct {
	url    string
	h1, h2 *http.Client
	corpus *corpus
}

// newClient adds its flags to fs, and parses args.
func newClient(fs *flag.FlagSet, args []string) (*client, error) {
	c := new(client)
	fs.StringVar(&c.url, "url", "https://"+mockHost+"/v1/messages", "where to POST")
	proxy := fs.String("proxy", os.Getenv("HTTPS_PROXY"), "`URL` of a proxy on loopback")
	ca := fs.String("ca", os.Getenv("SSL_CERT_FILE"), "`file` of roots to trust")
	text := fs.String("text", "", "`file` of text to make requests from")
	fs.Parse(args)

	u, err := url.Parse(*proxy)
	if err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return nil, errors.New("the proxy is not on loopback")
	}
	config, err := clientTLS(*ca)
	if err != nil {
		return nil, err
	}
	through := func(h2 bool) *http.Client {
		return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
			Proxy: http.ProxyURL(u), TLSClientConfig: config.Clone(), ForceAttemptHTTP2: h2,
			MaxIdleConnsPerHost: 64, DisableCompression: true,
		}}
	}
	c.h1, c.h2 = through(false), through(true)
	c.corpus, err = loadCorpus(*text)
	return c, err
}

// A job is one burst of requests.
type job struct {
	kib, events, connections int
	grow, h2                 bool
	duration                 time.Duration
}

func newJob(fs *flag.FlagSet) *job {
	j := new(job)
	fs.IntVar(&j.kib, "kib", 4, "request size in KiB")
	fs.IntVar(&j.events, "events", 0, "have the reply stream this many deltas")
	fs.IntVar(&j.connections, "c", 1, "concurrent connections")
	fs.BoolVar(&j.grow, "grow", false, "send the previous request plus one turn, and not all new text")
	fs.BoolVar(&j.h2, "h2", false, "speak HTTP/2 to the proxy")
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
		fs.Parse(strings.Fields(lines.Text()))
		if err := c.run(j); err != nil {
			return err
		}
	}
	return lines.Err()
}

// run prints a job's measurements. It fails if any request does.
func (c *client) run(j *job) error {
	var group errgroup.Group
	times := make([][]time.Duration, j.connections)
	start := time.Now()
	for i := range times {
		group.Go(func() (err error) {
			times[i], err = c.converse(j, start.Add(j.duration))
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
func (c *client) converse(j *job, end time.Time) (times []time.Duration, err error) {
	conv := &conversation{corpus: c.corpus, stream: j.events > 0}
	var reply bytes.Buffer
	for i := 0; i == 0 || time.Now().Before(end); i++ {
		if j.grow && i%(turnsPerConversation+1) != 0 {
			conv.addTurn()
		} else {
			conv.restart(j.kib << 10)
		}
		took, err := c.post(j, conv.body(), &reply)
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times, nil
}

// post fails unless both request and reply arrived whole.
func (c *client) post(j *job, body []byte, reply *bytes.Buffer) (time.Duration, error) {
	req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Anthropic-Version", "2023-06-01")
	req.Header.Set("X-Api-Key", "placeholder-for-agent")
	req.Header.Set(headerScript, fmt.Sprint("events=", j.events))
	via := c.h1
	if j.h2 {
		via = c.h2
	}
	start := time.Now()
	resp, err := via.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	reply.Reset()
	_, err = reply.ReadFrom(resp.Body)
	took := time.Since(start)
	switch {
	case err != nil:
	case resp.StatusCode != http.StatusOK:
		err = fmt.Errorf("status %d: %.300s", resp.StatusCode, reply)
	case bytes.Count(reply.Bytes(), []byte(`"text_delta"`)) != j.events:
		err = errors.New("the stream lost events")
	}
	return took, err
}
