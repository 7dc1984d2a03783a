package scan

import (
	"os"
	"path/filepath"

	"agentctl/platform/durable"
)

// LoadKey returns the key for placeholders that is kept in dir, and makes one
// if there is none. The file is the key's 32 bytes and nothing else.
func LoadKey(dir string) ([]byte, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return durable.Secret(filepath.Join(dir, "placeholder.key"), 32)
}
