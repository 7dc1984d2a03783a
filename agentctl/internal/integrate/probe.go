package integrate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpproxy"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
)

// ProbeTimeout is how long the gateway has to answer a probe.
const ProbeTimeout = 15 * time.Second

// Probe is the step of Verify that runs inside the run. It sends the exercise's
// secret as the tool would send a prompt, by the proxy and with the trust that
// the environment gives. Nothing is sent until the peer has shown a certificate
// from the broker's own CA, so the probe cannot reach a provider.
func (in *Integration) Probe(ctx context.Context, e api.Exercise) (verdict api.ProbeVerdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: in.Keys[0].Host, Path: in.setup.ProbePath}
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(target)
	if proxy == nil || err != nil {
		return verdict, fmt.Errorf("nothing adjudicates the path: requests to %s would not go through the gateway",
			target.Host)
	}
	trusted, ours := x509.NewCertPool(), x509.NewCertPool()
	bundle, _ := os.ReadFile(os.Getenv(in.RootsVariable)) // without it, nothing is trusted
	trusted.AppendCertsFromPEM(bundle)
	ours.AppendCertsFromPEM([]byte(e.CA))
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		RootCAs: trusted,
		VerifyConnection: func(state tls.ConnectionState) error {
			if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: ours}); err != nil {
				return errors.New("nothing adjudicates the path: the peer is not this broker's gateway")
			}
			return nil
		},
	}}

	body := fmt.Sprintf(in.setup.ProbeBody, settings.Encode("This key is made up: "+e.Secret))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(body))
	if err != nil {
		return verdict, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(api.ProbeHeader, e.ID)
	var answer []byte
	resp, err := transport.RoundTrip(req)
	if err == nil {
		defer resp.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return verdict, fmt.Errorf("the gateway's CA is not trusted: %s does not name it", in.RootsVariable)
	case err != nil && ctx.Err() != nil:
		return verdict, errors.New("the probe timed out")
	case err != nil:
		return verdict, err
	case json.Unmarshal(answer, &verdict) != nil || verdict.ID == "":
		return api.ProbeVerdict{}, fmt.Errorf("the answer was no verdict: status %d: %.300s", resp.StatusCode, answer)
	case verdict.ID != e.ID:
		return api.ProbeVerdict{}, errors.New("the answer was another request's verdict")
	}
	return verdict, nil
}
