// Package truststore writes the stores of certificates that programs read when no
// variable can point them at a PEM file: Java's, and NSS's for Chromium.
package truststore

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the formats name it
	"encoding/binary"
	"encoding/pem"
	"slices"
	"strconv"
)

// A JKS file is a header, a count, that many entries, and a digest.
const jksHeader = "\xfe\xed\xfe\xed\x00\x00\x00\x02"

// Java returns a store that trusts the PEM certificates in extra, and all that the
// store original does. Where that is not a JKS file, the PEM certificates that
// system returns take its place. Every Java since 8 reads JKS, whatever type it expects.
func Java(original []byte, system func() []byte, extra []byte) []byte {
	var count uint32
	var entries []byte
	rest, isJKS := bytes.CutPrefix(original, []byte(jksHeader))
	if isJKS && len(rest) >= 4+sha1.Size {
		count, entries = binary.BigEndian.Uint32(rest), slices.Clone(rest[4:len(rest)-sha1.Size])
	} else {
		extra = slices.Concat(extra, system())
	}
	text := func(s string) { entries = append(binary.BigEndian.AppendUint16(entries, uint16(len(s))), s...) }
	for block, rest := pem.Decode(extra); block != nil; block, rest = pem.Decode(rest) {
		const trustedCertificate = 2
		count++
		entries = binary.BigEndian.AppendUint32(entries, trustedCertificate)
		text("agentctl-" + strconv.Itoa(int(count)))
		entries = binary.BigEndian.AppendUint64(entries, 0) // when it was added
		text("X.509")
		entries = append(binary.BigEndian.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
	}
	store := append(binary.BigEndian.AppendUint32([]byte(jksHeader), count), entries...)
	// The digest starts with the customary password, "changeit", in UTF-16, and a fixed phrase.
	digest := sha1.New() //nolint:gosec // as above
	digest.Write([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"))
	digest.Write(store)
	return digest.Sum(store)
}
