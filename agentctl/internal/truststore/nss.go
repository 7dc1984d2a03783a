package truststore

import (
	"crypto/md5"  //nolint:gosec // the format names it
	"crypto/sha1" //nolint:gosec // as above
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
)

// NSSFile is the name of what NSS returns. NSS makes the other files of its directory for itself.
const NSSFile = "cert9.db"

// NSS returns a certificate database that trusts one PEM root for servers. It is an
// SQLite table with a row for each PKCS #11 object and a column for each attribute.
func NSS(root []byte) ([]byte, error) {
	block, _ := pem.Decode(root)
	if block == nil {
		return nil, errors.New("the gateway's root is not in PEM")
	}
	c, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	serial, err := asn1.Marshal(c.SerialNumber)
	if err != nil {
		return nil, err
	}
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	yes, no, label := []byte{1}, []byte{0}, []byte("agentctl")
	sha, md := sha1.Sum(c.Raw), md5.Sum(c.Raw) //nolint:gosec // as above
	trustedRoot, notTrusted := number(0xce534352), number(0xce534353)
	attributes := []struct {
		id                 uint32
		certificate, trust []byte
	}{
		{0x0, number(1), number(0xce534353)}, // CKA_CLASS
		{0x1, yes, yes},                      // CKA_TOKEN
		{0x2, no, no},                        // CKA_PRIVATE
		{0x3, label, label},                  // CKA_LABEL
		{0x11, c.Raw, nil},                   // CKA_VALUE
		{0x80, number(0), nil},               // CKA_CERTIFICATE_TYPE
		{0x81, c.RawIssuer, c.RawIssuer},     // CKA_ISSUER
		{0x82, serial, serial},               // CKA_SERIAL_NUMBER
		{0x101, c.RawSubject, nil},           // CKA_SUBJECT
		{0x102, sha[:], nil},                 // CKA_ID
		{0x170, yes, yes},                    // CKA_MODIFIABLE
		{0xce536358, nil, trustedRoot},       // CKA_TRUST_SERVER_AUTH
		{0xce536359, nil, notTrusted},        // CKA_TRUST_CLIENT_AUTH
		{0xce53635a, nil, notTrusted},        // CKA_TRUST_CODE_SIGNING
		{0xce53635b, nil, notTrusted},        // CKA_TRUST_EMAIL_PROTECTION
		{0xce536360, nil, no},                // CKA_TRUST_STEP_UP_APPROVED
		{0xce5363b4, nil, sha[:]},            // CKA_CERT_SHA1_HASH
		{0xce5363b5, nil, md[:]},             // CKA_CERT_MD5_HASH
	}
	columns, certificate, trust := "id", []value{integer(1)}, []value{integer(2)}
	for _, a := range attributes {
		columns += fmt.Sprintf(", a%x", a.id)
		certificate, trust = append(certificate, blob(a.certificate)), append(trust, blob(a.trust))
	}
	return database("nssPublic", columns, certificate, trust)
}

// What follows is as much of SQLite's file format as one small table needs. See sqlite.org/fileformat.html.

const pageSize = 4096

// A value is its serial type and its bytes.
type value struct {
	kind int
	data []byte
}

func integer(n byte) value { return value{1, []byte{n}} }
func text(s string) value  { return value{13 + 2*len(s), []byte(s)} }

func blob(b []byte) value {
	if b == nil {
		return value{} // NULL
	}
	return value{12 + 2*len(b), b}
}

func varint(n int) []byte {
	if n < 0x80 {
		return []byte{byte(n)}
	}
	return []byte{0x80 | byte(n>>7), byte(n & 0x7f)} // nothing on a page needs more
}

func database(table, columns string, rows ...[]value) ([]byte, error) {
	header := make([]byte, 100)
	copy(header, "SQLite format 3\x00\x10\x00\x01\x01\x00\x40\x20\x20") // the page size, and fixed fields
	header[31], header[47], header[59] = 2, 4, 1                        // pages, schema format, UTF-8
	create := fmt.Sprintf("CREATE TABLE %s (%s)", table, columns)
	schema, errSchema := page(header, []value{text("table"), text(table), text(table), integer(2), text(create)})
	content, errContent := page(nil, rows...)
	return append(schema, content...), errors.Join(errSchema, errContent)
}

// page returns a table's leaf, which starts with prefix.
func page(prefix []byte, rows ...[]value) ([]byte, error) {
	var cells, offsets []byte
	for i, row := range rows {
		var kinds, data []byte
		for _, v := range row {
			kinds, data = append(kinds, varint(v.kind)...), append(data, v.data...)
		}
		record := slices.Concat(varint(1+len(kinds)), kinds, data)
		cells = slices.Concat(varint(len(record)), varint(i+1), record, cells)
		offsets = binary.BigEndian.AppendUint16(offsets, uint16(pageSize-len(cells)))
	}
	const leaf = 13
	start := slices.Concat(prefix, []byte{leaf, 0, 0, 0, byte(len(rows))}, offsets[len(offsets)-2:], []byte{0}, offsets)
	if len(start)+len(cells) > pageSize {
		return nil, errors.New("the gateway's root is too large for NSS's database")
	}
	return slices.Concat(start, make([]byte, pageSize-len(start)-len(cells)), cells), nil
}
