// Package ca is the per-user certificate authority that lets the gateway read
// a run's TLS traffic. Only runs trust it: it never enters a system's store.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"agentctl/platform/durable"
)

const (
	day          = 24 * time.Hour
	rootLifetime = 3650 * day
	rootRenewal  = 365 * day // Open replaces a root that has less than this left
	leafLifetime = 30 * day
	backdate     = 2 * day // for a guest whose clock is behind
	maxLeaves    = 512
)

// An Authority issues certificates. It is safe for concurrent use.
//
// It is stored as one file of two PEM blocks, the certificate and its PKCS #8
// key, so that a crash cannot leave one without the other.
type Authority struct {
	root    tls.Certificate
	leafKey *ecdsa.PrivateKey // shared by all leaves, and never stored
	now     func() time.Time

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Open reads the authority at path. It makes a new one if there is none, or if
// the one there is near its end.
func Open(path string) (*Authority, error) { return open(path, time.Now) }

func open(path string, now func() time.Time) (*Authority, error) {
	root, err := load(path)
	expiring := err == nil && !validFor(root.Leaf, now(), rootRenewal)
	if errors.Is(err, fs.ErrNotExist) || expiring {
		if err = create(path, now()); err == nil {
			root, err = load(path)
		}
	}
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return &Authority{root: root, leafKey: key, now: now, leaves: map[string]*tls.Certificate{}}, nil
}

func load(path string) (tls.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return tls.Certificate{}, err
	}
	root, err := tls.X509KeyPair(data, data)
	if err != nil {
		return root, fmt.Errorf("%s is damaged, and a new one is made if it is removed: %w", path, err)
	}
	return root, nil
}

func create(path string, now time.Time) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	root := &x509.Certificate{
		// The random part keeps two users' roots apart in one bundle.
		Subject: pkix.Name{
			Organization: []string{"agentctl"}, CommonName: "agentctl gateway " + rand.Text()[:8],
		},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(rootLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, root, root, &key.PublicKey, key)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(encode("CERTIFICATE", der), encode("PRIVATE KEY", keyDER)...), 0o600)
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func validFor(c *x509.Certificate, now time.Time, d time.Duration) bool {
	return now.After(c.NotBefore) && now.Add(d).Before(c.NotAfter)
}

// PEM returns the root certificate, without its key.
func (a *Authority) PEM() []byte { return encode("CERTIFICATE", a.root.Leaf.Raw) }

// Leaf returns a server certificate for a host name or IP address.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if c := a.leaves[host]; c != nil && validFor(c.Leaf, now, backdate) {
		return c, nil
	}
	leaf := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"agentctl"}, CommonName: host[:min(len(host), 64)]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root.Leaf, &a.leafKey.PublicKey, a.root.PrivateKey)
	if err != nil {
		return nil, err
	}
	if leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	c := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey, Leaf: leaf}
	a.leaves[host] = c
	return c, nil
}
