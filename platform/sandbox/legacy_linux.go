//go:build !amd64

package sandbox

func legacySyscalls() []guardedCall { return nil }
