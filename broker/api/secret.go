package api

// Methods about the vault, all on the operator socket. None returns a value.
var (
	// SetSecrets stores all of the secrets or none.
	SetSecrets    = Method[[]Secret, Stored]{Name: "secret.set"}
	ListSecrets   = Method[None, []SecretInfo]{Name: "secret.list"}
	RemoveSecret  = Method[Target, None]{Name: "secret.remove"}
	SetPassphrase = Method[Credentials, None]{Name: "passphrase.set"}
	GetVault      = Method[None, VaultStatus]{Name: "vault.status"}
	// Lock ends every task, and every grant of a vault secret.
	Lock   = Method[None, None]{Name: "vault.lock"}
	Unlock = Method[None, None]{Name: "vault.unlock"}
	// BackUp gives the secrets as an age file under the vault's own passphrase.
	BackUp  = Method[Credentials, []byte]{Name: "vault.backup"}
	Restore = Method[Backup, Stored]{Name: "vault.restore"}
)

// Stored says what became of secrets that were offered to the vault.
type Stored struct {
	Stored []string `json:"stored"`
	// Kept are those that the vault already had, and did not replace.
	Kept []string `json:"kept,omitzero"`
	// NeedsPassphrase says why nothing can be stored until a passphrase is set.
	NeedsPassphrase string `json:"needs_passphrase,omitzero"`
}

// A Backup is offered for restoring.
type Backup struct {
	Data       []byte `json:"data"`
	Passphrase string `json:"passphrase"`
	// Replace lets it overwrite secrets that the vault already has.
	Replace bool `json:"replace,omitzero"`
}

// A SecretScope says where the gateway may put a secret in place of its
// stand-in, and for how long.
type SecretScope struct {
	// Hosts are exact names, each with a port unless that is 443. A secret with
	// none can only be delivered directly.
	Hosts []string `json:"hosts,omitzero"`
	// Paths are prefixes of whole segments. Like Methods, none means any.
	Paths   []string `json:"paths,omitzero"`
	Methods []string `json:"methods,omitzero"`
	// Header is the one header that may carry the secret. Empty means
	// Authorization and the usual API key headers.
	Header string `json:"header,omitzero"`
	// Services and Regions are those of AWS that its keys may sign for. None means any.
	Services []string `json:"services,omitzero"`
	Regions  []string `json:"regions,omitzero"`

	// The limits of one task's grant. Zero means the default.
	LifetimeSecs int64 `json:"lifetime_secs,omitzero"`
	Requests     int   `json:"max_requests,omitzero"`
	Connections  int   `json:"max_connections,omitzero"`
}

// A Login names the tool whose everyday login a secret was adopted from.
type Login string

// The tools whose logins can be adopted.
const (
	LoginGH  Login = "gh"
	LoginGit Login = "git"
	LoginNPM Login = "npm"
)

// SecretInfo is all that can be read back about a secret.
type SecretInfo struct {
	// Name is also the variable that a task finds the secret in.
	Name string `json:"name"`
	SecretScope
	// Login, if set, gives every run a standing grant to read with the secret.
	Login Login `json:"login,omitzero"`
	// User is the account name that goes with a login, if its tool needs one.
	User string `json:"user,omitzero"`
	// Cloud is set for AWS keys. With a KeyID, the value is the secret key, and after a space any
	// session token. Without one it is no secret, and each task is given what the profile gives then.
	Cloud *CloudLogin `json:"cloud,omitzero"`
	// Setting marks a value such as "production" that came along in a .env
	// file. Redacting it would damage ordinary text.
	Setting bool `json:"setting,omitzero"`
}

// A Secret is a credential on its way into the vault.
type Secret struct {
	SecretInfo
	Value string `json:"value"`
}

// VaultStatus says how the vault is protected, and whether it is open.
type VaultStatus struct {
	Passphrase bool `json:"passphrase"`
	// Keystore names the keystore that holds the vault's key, if one does.
	Keystore string `json:"keystore,omitzero"`
	Unlocked bool   `json:"unlocked"`
}

// The vault's limits.
const (
	MaxSecrets    = 1000
	MaxSecretSize = 32 << 10
	MaxSecretName = 128
	// MaxVault bounds all the secrets together, so that a backup fits in one message.
	MaxVault = 8 << 20
)

// IsSecretName reports whether name can be a secret's, and so a variable's.
func IsSecretName(name string) bool {
	for i, c := range []byte(name) {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && c != '_' && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != "" && len(name) <= MaxSecretName
}
