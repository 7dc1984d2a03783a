package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// OTLP says where the audit chain is sent as OpenTelemetry logs, over HTTP.
type OTLP struct {
	// Endpoint is the collector's URL. Without one, nothing is sent.
	Endpoint string `json:"endpoint"`
	// Headers go with every request, and may hold the collector's credential.
	Headers map[string]string `json:"headers,omitzero"`
	// CA is an extra root for the collector only.
	CA CAFile `json:"ca,omitzero"`
	// Attributes are added to the resource, such as an asset tag.
	Attributes map[string]string `json:"attributes,omitzero"`
}

// URL is where logs are posted: the endpoint, with /v1/logs added unless it is
// there already. Its error never repeats the endpoint, which may hold a password.
func (o *OTLP) URL() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(o.Endpoint))
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return nil, errors.New("is not an http:// or https:// URL")
	case u.User != nil:
		return nil, errors.New(`holds a user name: put credentials in "headers"`)
	case u.Port() == "4317":
		return nil, errors.New("names port 4317, which is OTLP over gRPC: use the collector's HTTP port, usually 4318")
	}
	if _, err := parseRouted(u.Host, 443); err != nil {
		return nil, err
	}
	u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/v1/logs") + "/v1/logs"
	return u, nil
}

func (o *OTLP) check() error {
	if o.Endpoint == "" {
		if len(o.Headers)+len(o.Attributes)+len(o.CA) > 0 {
			return At("/otlp", errors.New(`has no "endpoint"`))
		}
		return nil
	}
	if _, err := o.URL(); err != nil {
		return At("/otlp/endpoint", err)
	}
	for name, value := range o.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return At("/otlp/headers", fmt.Errorf("%q is not a valid HTTP header, in its name or its value", name))
		}
	}
	return nil
}
