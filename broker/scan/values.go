package scan

import (
	"maps"
	"sync"
	"sync/atomic"
)

// vaultKind names the placeholders of Values.
const vaultKind = "VaultSecret"

// Values holds exact values that only the broker has, such as the vault's.
// Every session that was given it follows its changes. The zero value is ready,
// and it is safe for concurrent use.
type Values struct {
	mu      sync.Mutex
	byName  map[string]string
	version atomic.Uint64
}

// Set adds or replaces the value of that name.
func (v *Values) Set(name, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byName == nil {
		v.byName = map[string]string{}
	}
	v.byName[name] = value
	v.version.Add(1)
}

// Remove forgets the value of that name.
func (v *Values) Remove(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byName, name)
	v.version.Add(1)
}

func (v *Values) snapshot() (map[string]string, uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.byName), v.version.Load()
}
