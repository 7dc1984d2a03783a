package grant

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"agentctl/broker/api"
)

const payloadHeader = "X-Amz-Content-Sha256"

var (
	awsDomains = []string{".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"}
	// globalServices have no regions, and sign for one all the same.
	globalServices = []string{"iam", "sts", "route53", "cloudfront", "organizations"}
	// issuingServices hand out real keys, which would outlast the task and its scope.
	issuingServices = []string{"iam", "sts", "signin", "eks-auth"}
)

// A signature is what an Authorization header of AWS's Signature Version 4 says.
type signature struct {
	keyID, region, service string
	headers                []string
}

// signatureIn returns the zero signature if h has none.
func signatureIn(h http.Header) signature {
	rest, ok := strings.CutPrefix(h.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=")
	credential, rest, _ := strings.Cut(rest, ",")
	scope := strings.Split(credential, "/")
	if !ok || len(scope) != 5 || len(h["Authorization"]) > 1 {
		return signature{}
	}
	_, rest, _ = strings.Cut(rest, "SignedHeaders=")
	names, _, _ := strings.Cut(rest, ",")
	return signature{keyID: scope[0], region: scope[2], service: scope[3], headers: strings.Split(names, ";")}
}

// NeedsBody reports whether a request can be signed again only once its whole body is at hand.
func NeedsBody(h http.Header) bool {
	return IsStandIn(signatureIn(h).keyID) && h.Get(payloadHeader) == ""
}

// OnlySigns reports whether all that the request will carry is a signature of AWS's.
func (u *Use) OnlySigns() bool { return len(u.grants) == 1 && u.grants[0].isCloud(api.AWS) }

// awsSigning signs a request again. The run signed it with a stand-in, which says
// what to sign and for which service; whether that signature was right does not matter.
type awsSigning struct{ *grant }

func (a awsSigning) wanted(r *Request) bool { return signatureIn(r.Header).keyID == a.standIn }

func (a awsSigning) attach(out *Outgoing) error {
	s, payload := signatureIn(out.Header), out.Header.Get(payloadHeader)
	switch streams := out.Held == nil && out.ContentLength != 0; {
	case strings.HasPrefix(payload, "STREAMING-AWS4"):
		return errors.New("a body that is signed in chunks cannot be signed again; turn chunked encoding off in the SDK")
	case streams && payload == "":
		return errors.New("the body is too large to be signed again")
	case !streams && !strings.Contains(payload, "UNSIGNED"): // redaction may have changed it
		sum := sha256.Sum256(out.Held)
		payload = hex.EncodeToString(sum[:])
	}
	keys, err := a.cloudKeys(out)
	if err != nil {
		return err
	}
	if out.Header.Get(payloadHeader) != "" {
		out.Header.Set(payloadHeader, payload)
	}
	out.Header.Del("X-Amz-Security-Token")
	address := *out.URL
	signed := &http.Request{Method: out.Method, URL: &address, Host: out.Host, Header: http.Header{}}
	for name, values := range out.Header {
		if slices.Contains(s.headers, strings.ToLower(name)) && name != "Content-Length" && name != "Accept-Encoding" {
			signed.Header[name] = values // those two are the gateway's to change
		}
	}
	signer := sigv4.NewSigner(func(o *sigv4.SignerOptions) {
		o.DisableURIPathEscaping = strings.HasPrefix(s.service, "s3")
	})
	credentials := aws.Credentials{AccessKeyID: keys.KeyID, SecretAccessKey: keys.Secret, SessionToken: keys.Token}
	if err := signer.SignHTTP(out.Context(), credentials, signed, payload, s.service, s.region, time.Now()); err != nil {
		return err
	}
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		if values := signed.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	return nil
}

// coversAWS says why a task's request is outside the services and regions of its secret.
func (g *grant) coversAWS(r *Request) error {
	s, name, scope := signatureIn(r.Header), g.secret.Name, &g.secret.SecretScope
	switch {
	case s.keyID != g.standIn:
		return fmt.Errorf("the request is not signed with %s", name)
	case len(scope.Regions) > 0 && !slices.Contains(scope.Regions, s.region) &&
		!slices.Contains(globalServices, s.service):
		return fmt.Errorf("%s is only for the region %s; to change that: agentctl secret import aws --region REGION",
			name, strings.Join(scope.Regions, ", "))
	case slices.Contains(scope.Services, s.service), s.service == "sts" && asksIdentity(r):
		return nil
	case len(scope.Services) > 0, slices.Contains(issuingServices, s.service):
		return fmt.Errorf("%s is not for the service %.40q; to change that: agentctl secret import aws --service SERVICE",
			name, s.service)
	}
	return nil
}

// asksIdentity reports whether a request to STS only asks whose keys these are, as most tools do first.
func asksIdentity(r *Request) bool {
	form, err := url.ParseQuery(r.Query + "&" + string(r.Body))
	only := len(form["Action"]) == 1 && form.Get("Action") == "GetCallerIdentity"
	delete(form, "Version")
	return err == nil && only && len(form) == 1 && !r.Unread && r.Header.Get("X-Amz-Target") == ""
}

// atAWS reports whether a secret is for all of AWS's hosts, and r is for one.
func (g *grant) atAWS(r *Request) bool {
	if g.cloud == nil || !slices.Contains(g.secret.Hosts, api.AWSHosts) || r.Target.Port != httpsPort {
		return false
	}
	return slices.ContainsFunc(awsDomains, func(domain string) bool { return strings.HasSuffix(r.Target.Host, domain) })
}

// storedLogin is the login of a vault secret: its own keys, or else those that its profile gives the task's owner.
func storedLogin(h Holder, s *api.Secret) *cloudLogin {
	login := &cloudLogin{CloudLogin: *s.Cloud, fetch: h.CloudKeys}
	if s.Cloud.KeyID != "" {
		secret, token, _ := strings.Cut(s.Value, " ")
		login.fetch = func(context.Context, api.CloudLogin) (api.CloudKeys, error) {
			return api.CloudKeys{KeyID: s.Cloud.KeyID, Secret: secret, Token: token}, nil
		}
	}
	return login
}

// awsEnv adds the variables from which AWS's SDKs take keys. A direct task is given the real ones.
func (g *grant) awsEnv(env map[string]string) {
	keys := api.CloudKeys{KeyID: g.standIn, Secret: g.standIn}
	switch {
	case g.kind == forModel && g.cloud.KeyID != "": // the run has the real ones
		return
	case g.standIn == "":
		keys = g.cloud.keys
	}
	env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"] = keys.KeyID, keys.Secret
	if keys.Token != "" {
		env["AWS_SESSION_TOKEN"] = keys.Token
	}
	if region := cmp.Or(g.secret.Regions...); region != "" {
		env[api.RegionVariable] = region
	}
}
