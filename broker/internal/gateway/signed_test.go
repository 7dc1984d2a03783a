package gateway

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"agentctl/broker/api"
)

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func TestASignatureIsNoLeakButASecretInItsPlaceIs(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	const object = "https://allowed.example/bucket/key"
	encoded := func(n int) string { return base64.StdEncoding.EncodeToString(randomBytes(n)) }
	for _, keys := range []aws.Credentials{
		{AccessKeyID: "AKIA" + rand.Text()[:16], SecretAccessKey: encoded(30)},
		{AccessKeyID: "ASIA" + rand.Text()[:16], SecretAccessKey: encoded(30), SessionToken: "IQoJb3JpZ2luX2Vj" + encoded(600)},
	} {
		request := func() *http.Request { return must(http.NewRequest(http.MethodPut, object, strings.NewReader("x"))) }
		presigned, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request(), "UNSIGNED-PAYLOAD", "s3", "eu-west-1", time.Now())
		if err != nil {
			t.Fatal(err)
		}
		l.passed(l.get(presigned))
		signed := request()
		if err := v4.NewSigner().SignHTTP(t.Context(), keys, signed, "UNSIGNED-PAYLOAD", "s3", "eu-west-1", time.Now()); err != nil {
			t.Fatal(err)
		}
		if got := l.passed(l.do(signed)).Header.Get("Authorization"); got != signed.Header.Get("Authorization") {
			t.Errorf("the server got %q, want the signature unchanged", got)
		}
		l.stopped(l.get(presigned+"&aws_secret_access_key="+url.QueryEscape(keys.SecretAccessKey)), "secret-in-request")
	}
	for _, query := range []string{
		"AWSAccessKeyId=AKIA" + rand.Text()[:16] + "&Expires=1900000000&Signature=" + url.QueryEscape(encoded(20)),
		"X-Goog-Algorithm=GOOG4-RSA-SHA256&X-Goog-Credential=a%40b.iam.example%2F20270101%2Fauto%2Fstorage%2Fgoog4_request" +
			"&X-Goog-Signature=" + hex.EncodeToString(randomBytes(256)),
		"sv=2022-11-02&se=2027-01-01T00%3A00%3A00Z&sr=b&sp=r&sig=" + url.QueryEscape(encoded(32)),
		"Expires=1900000000&Signature=" + base64.RawURLEncoding.EncodeToString(randomBytes(256)) + "&Key-Pair-Id=K2JCJMDEHXQW5F",
	} {
		l.passed(l.get(object + "?" + query))
	}
	l.stopped(l.get(object+"?X-Amz-Signature="+newSecret()), "secret-in-request")
	l.stopped(l.get(object+"?sig=a&note=AKIA"+rand.Text()[:16]), "secret-in-request")
}
