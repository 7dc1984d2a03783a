package gateway

import (
	"bytes"
	"regexp"
	"sync"
)

// A cloud's signature is made for one request to one host, and is worth nothing
// elsewhere. Neither is the ID of the key or the session that it names.
var (
	signedBy = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(A[KS]IA[A-Z0-9]{16})(?:/|%2[Ff])\d{8}(?:/|%2[Ff])|AWSAccessKeyId=(A[KS]IA[A-Z0-9]{16})`)
	})
	signatureNames = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)(?:[?&]|^)(?:x-(?:amz|goog)-(?:signature|credential|security-token)|signature|sig|` +
			`awsaccesskeyid|key-pair-id)(?:=|: )(?:IQoJ|FwoG|FQoG)?|` + // the letters that mark a session's token
			`^authorization: (?:aws4|goog4)-\S+ credential=|, ?signature=`)
	})
	signs = [][]byte{[]byte("ignature="), []byte("&sig="), []byte("?sig=")}
)

// withoutSignatures returns a request's head for the scanner, without the names that
// would make a signature look like a secret. The values stay, so a real secret that is
// put there is still found, by its form or because it is known.
func (x *exchange) withoutSignatures(head []byte) []byte {
	for _, sign := range signs {
		if bytes.Contains(head, sign) {
			x.trustSigners(head)
			return signatureNames().ReplaceAll(head, []byte("\n"))
		}
	}
	return head
}

// trustSigners says that the ID of a key that signed for this host is no leak towards it.
func (x *exchange) trustSigners(text []byte) {
	const most = 4
	for _, match := range signedBy().FindAllSubmatch(text, most) {
		x.run.Secrets.Trust(x.target.Host, string(match[1])+string(match[2]))
	}
}
