package config

import (
	"strings"
	"testing"
)

func TestOTLPEndpointIsCompletedOrRefused(t *testing.T) {
	for otlp, want := range map[string]string{
		`"endpoint": "https://otel.example.com"`:                     "https://otel.example.com/v1/logs",
		`"endpoint": " http://127.0.0.1:4318/team/v1/logs/"`:         "http://127.0.0.1:4318/team/v1/logs",
		`"endpoint": "otel.example.com:4318"`:                        "is not an http:// or https:// URL",
		`"endpoint": "https://otel.example.com:4317"`:                "gRPC",
		`"endpoint": "https://me@otel.example.com"`:                  `put credentials in "headers"`,
		`"endpoint": "http://169.254.169.254"`:                       "metadata",
		`"endpoint": "https://example.com", "headers": {"a b": "c"}`: "not a valid HTTP header",
		`"headers": {"a": "b"}`:                                      `has no "endpoint"`,
	} {
		c, err := Parse("config.json", []byte(`{"otlp": {`+otlp+`}}`))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", otlp, err)
			}
		} else if u, _ := c.OTLP.URL(); u.String() != want {
			t.Errorf("%s: %v", otlp, u)
		}
	}
}
