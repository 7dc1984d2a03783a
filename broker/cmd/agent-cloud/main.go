// Command agent-cloud prints the present keys of one of the user's cloud logins, as
// api.CloudKeys. agentctl runs it, outside any sandbox. It is a program of its own
// so that the clouds' SDKs slow nothing else.
//
// Usage:
//
//	agent-cloud aws|aws-region|google [PROFILE] <FILES
//
// FILES is a JSON object. Each member names a variable, and has in base64 what is
// to be read in place of the file that the variable names.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/internal/egress"
	"agentctl/broker/netaddr"
	"agentctl/platform/dirs"
)

func main() {
	keys, err := find(context.Background(), append(os.Args[1:], "", ""))
	if err == nil {
		err = json.MarshalWrite(os.Stdout, keys)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func find(ctx context.Context, args []string) (keys api.CloudKeys, err error) {
	var files map[string][]byte
	if err := json.UnmarshalRead(os.Stdin, &files); err != nil {
		return keys, fmt.Errorf("agent-cloud is run by agentctl: %w", err)
	}
	copies, err := os.MkdirTemp("", "agent-cloud")
	if err != nil {
		return keys, err
	}
	defer os.RemoveAll(copies)
	for variable, content := range files {
		file := filepath.Join(copies, filepath.Base(variable))
		if err := errors.Join(os.WriteFile(file, content, 0o600), os.Setenv(variable, file)); err != nil {
			return keys, err
		}
	}
	if args[0] == api.Google {
		return googleKeys(ctx)
	}
	return awsKeys(ctx, args[1], args[0] == api.AWS)
}

func awsKeys(ctx context.Context, profile string, withKeys bool) (api.CloudKeys, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithSharedConfigProfile(profile))
	if err != nil || !withKeys {
		return api.CloudKeys{Region: cfg.Region}, err
	}
	// The SDK adds AWS_CA_BUNDLE only to a client of its own, so that one is built first.
	client := &http.Client{Transport: routed{cfg.HTTPClient}}
	if cfg.HTTPClient == nil {
		client.Transport = routed{http.DefaultClient}
	}
	os.Unsetenv("AWS_CA_BUNDLE")
	again, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithSharedConfigProfile(profile),
		awsconfig.WithHTTPClient(client))
	if err == nil { // or else the profile has roots of its own
		cfg = again
	}
	found, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		login := "aws sso login --profile " + cmp.Or(profile, "default")
		return api.CloudKeys{}, fmt.Errorf("there are no AWS keys (%w); in your own terminal, log in, as with: %s",
			err, login)
	}
	keys := api.CloudKeys{
		KeyID: found.AccessKeyID, Secret: found.SecretAccessKey, Token: found.SessionToken, Region: cfg.Region,
	}
	if found.CanExpire {
		keys.Expires = found.Expires
	}
	// Other keys are renewed where they are kept, and a copy would go stale.
	keys.Fixed = found.Source == awsconfig.CredentialsSourceName ||
		(strings.HasPrefix(found.Source, "SharedConfigCredentials") && found.SessionToken == "")
	return keys, nil
}

func googleKeys(ctx context.Context) (api.CloudKeys, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: routed{http.DefaultClient}})
	if dir := os.Getenv("CLOUDSDK_CONFIG"); dir != "" && os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") == "" {
		os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "application_default_credentials.json"))
	}
	var token *oauth2.Token
	found, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err == nil {
		token, err = found.TokenSource.Token()
	}
	if err != nil {
		return api.CloudKeys{}, fmt.Errorf("there is no Google token (%w); "+
			"in your own terminal, run: gcloud auth application-default login", err)
	}
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(found.JSON, &file) // a machine's own login has no file
	return api.CloudKeys{Token: token.AccessToken, Expires: token.Expiry, QuotaProject: file.QuotaProject}, nil
}

// routed reaches a host where a route in config.json says that it lives, and any other as the SDK would.
type routed struct {
	usual interface {
		Do(*http.Request) (*http.Response, error)
	}
}

func (r routed) RoundTrip(req *http.Request) (*http.Response, error) {
	layout, err := dirs.Find()
	if err != nil {
		return nil, err
	}
	cfg, _ := config.WatchBroker(layout).Get() // a system broker's may not be the user's to read
	target, err := netaddr.ParseTarget(req.URL.Host, egress.UsualPort(req.URL.Scheme))
	if cfg == nil || err != nil {
		return r.usual.Do(req)
	}
	network, err := egress.New(&cfg.Network, egress.Company{}, egress.Machine())
	if err != nil || network.Route(target) == nil {
		return r.usual.Do(req)
	}
	return network.RoundTrip(target, req)
}
