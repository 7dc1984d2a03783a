package level

// A Bypass is a way of using a tool that goes around part of its protection.
// It is the user's or the tool's doing, not a fault of ours. The set is closed,
// so a report carries no text of the reporter's.
type Bypass string

// The bypasses.
const (
	PermissionsOff  Bypass = "bypass-permissions"
	AutoApprove     Bypass = "auto-approve"
	Bare            Bypass = "bare"
	HooksOff        Bypass = "hooks-off"
	ForeignBaseURL  Bypass = "foreign-base-url"
	CloudProvider   Bypass = "cloud-provider"
	TLSOff          Bypass = "tls-checks-off"
	ServerManaged   Bypass = "server-managed-settings"
	UnmanagedLaunch Bypass = "unmanaged-launch"
)

var bypasses = [...]struct {
	name    Bypass
	ceiling Level // the highest level that can be claimed while it stands
	text    string
}{
	{PermissionsOff, Integrated, "bypassPermissions mode turns the tool's permission prompts off"},
	{AutoApprove, HostEnforced, "the tool approves its own calls, so only the hook and the gateway check them"},
	{Bare, Integrated, "--bare skips the installed hooks"},
	{HooksOff, Integrated, "the tool's hooks are turned off"},
	{ForeignBaseURL, Integrated, "a foreign base URL takes model traffic off the path that was exercised"},
	{
		CloudProvider, Integrated,
		"a Bedrock, Vertex or other provider variable takes model traffic off the path that was exercised",
	},
	{TLSOff, Integrated, "TLS checks are turned off, so anything can pose as the gateway"},
	{ServerManaged, GatewayProtected, "server-managed settings displace the managed-settings file"},
	{UnmanagedLaunch, Integrated, "the tool was launched outside `agentctl run`, where no gateway sees its traffic"},
}

// Text says what b does, or is empty if b is not a known bypass.
func (b Bypass) Text() string {
	_, text := b.row()
	return text
}

// Reroutes reports whether b sends model traffic somewhere that an exercise does not go.
func (b Bypass) Reroutes() bool { return b == ForeignBaseURL || b == CloudProvider }

func (b Bypass) row() (ceiling Level, text string) {
	for _, row := range bypasses {
		if row.name == b {
			return row.ceiling, row.text
		}
	}
	return Integrated, ""
}
