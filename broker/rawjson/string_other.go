//go:build !amd64

package rawjson

func skipPlain(data []byte, i int) int { return skipPlainPortable(data, i) }
