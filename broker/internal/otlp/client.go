package otlp

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpproxy"

	"agentctl/broker/config"
)

const (
	requestTimeout = 30 * time.Second
	maxRetryAfter  = 5 * time.Minute
	maxAnswer      = 64 << 10
)

// A client posts to the collector of one configuration.
type client struct {
	config   *config.Config
	url      string
	resource []attribute
	http     *http.Client
}

func newClient(cfg *config.Config, key string) (*client, error) {
	u, err := cfg.OTLP.URL()
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, file := range []config.CAFile{cfg.CA, cfg.OTLP.CA} {
		if file == "" {
			continue
		}
		pem, err := os.ReadFile(string(file))
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	parent := httpproxy.Config{HTTPProxy: string(cfg.Proxy), HTTPSProxy: string(cfg.Proxy), NoProxy: cfg.NoProxy}
	proxy, err := parent.ProxyFunc()(u)
	if err != nil {
		return nil, errors.New("the parent proxy is not a valid URL")
	}
	return &client{config: cfg, url: u.String(), resource: resource(key, cfg.OTLP.Attributes), http: &http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute,
		},
		// A redirect would take the headers to another host, or turn the POST into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// A refusal is any answer but success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the collector answered %d %s", r.status, http.StatusText(r.status))
}

// send posts a batch. One that may be too large for the collector goes in
// halves, and a single such record without its body, so that it cannot hold up
// all that follow. The Collector answers 400 to a body past its limit.
func (c *client) send(batch []logRecord) error {
	err := c.post(batch)
	r, refused := errors.AsType[*refusal](err)
	if !refused || (r.status != http.StatusRequestEntityTooLarge && r.status != http.StatusBadRequest) {
		return err
	}
	if len(batch) == 1 {
		return c.post([]logRecord{batch[0].withoutBody()})
	}
	if err := c.send(batch[:len(batch)/2]); err != nil {
		return err
	}
	return c.send(batch[len(batch)/2:])
}

func (c *client) post(batch []logRecord) error {
	body, err := json.Marshal(newRequest(c.resource, batch), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	for name, value := range c.config.OTLP.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, whose query may hold a credential
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if resp.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return &refusal{resp.StatusCode, min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	}
	if err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) {
		return errors.New("the answer is a web page, not a collector's") // such as a captive portal's
	}
	// What a collector takes only in part must not be sent again.
	var answer response
	if json.Unmarshal(data, &answer) == nil && answer.PartialSuccess.ErrorMessage != "" {
		slog.Warn("the collector took a batch only in part", "said", answer.PartialSuccess.ErrorMessage)
	}
	return nil
}
