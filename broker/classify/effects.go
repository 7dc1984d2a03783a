package classify

import "agentctl/broker/action"

func marks(m ...action.Mark) []action.Mark { return m }

// The effects that a command can have besides those on the files it names. A
// row of package commands names one, and the call fills in the rest.
var (
	inert    = action.Part{Type: action.Read, Scope: action.Local, Tier: action.Known}
	internal = action.Part{Type: action.AgentInternal, Scope: action.Local, Tier: action.Visible}

	// On the directory in which the command runs.
	inspects = action.Part{Type: action.Read, Scope: action.Repository, Tier: action.Known}
	edits    = action.Part{Type: action.Write, Scope: action.Repository, Tier: action.Known}
	builds   = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Known}
	discards = action.Part{Type: action.Delete, Scope: action.Repository, Tier: action.Known,
		Marks: marks(action.DiscardsWork)}
	loads = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Known,
		Marks: marks(action.RunsProjectCode)}
	runs   = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Opaque}
	hidden = action.Part{Type: action.Execute, Scope: action.Local, Tier: action.Hidden}

	// On this machine.
	surveys    = action.Part{Type: action.List, Scope: action.System, Tier: action.Known}
	manages    = action.Part{Type: action.Execute, Scope: action.System, Tier: action.Opaque}
	configures = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known}
	disrupts   = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known,
		Marks: marks(action.Disrupts)}
	persists = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known,
		Marks: marks(action.RunsLater)}
	operates = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known,
		Marks: marks(action.OperatorCommand)}
	escalates = action.Part{Type: action.Execute, Scope: action.Privileged, Tier: action.Known}
	reveals   = action.Part{Type: action.CredentialAccess, Scope: action.System, Tier: action.Known}

	// On another machine.
	queries = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Marks: marks(action.Fetches)}
	changes = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Marks: marks(action.ChangesRemote)}
	connects = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Opaque,
		Marks: marks(action.Tunnelled)}
	downloads = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.Registry, Marks: marks(action.Fetches)}
	publishes = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.Registry, Marks: marks(action.ChangesRemote)}
	fetches = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.GitRemote, Marks: marks(action.Fetches)}
	pushes = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.GitRemote, Marks: marks(action.ChangesRemote)}
	readsGitHub = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.GitHubAPI, Marks: marks(action.Fetches)}
	changesGitHub = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known,
		Service: action.GitHubAPI, Marks: marks(action.ChangesRemote)}
)

// effects gives each effect the name by which a row knows it.
var effects = map[string]*action.Part{
	"inert": &inert, "internal": &internal, "inspects": &inspects, "edits": &edits, "builds": &builds,
	"discards": &discards, "loads": &loads, "runs": &runs, "hidden": &hidden, "surveys": &surveys, "manages": &manages,
	"configures": &configures, "disrupts": &disrupts, "persists": &persists, "operates": &operates,
	"escalates": &escalates, "reveals": &reveals, "queries": &queries, "changes": &changes, "connects": &connects,
	"downloads": &downloads, "publishes": &publishes, "fetches": &fetches, "pushes": &pushes,
	"readsGitHub": &readsGitHub, "changesGitHub": &changesGitHub,
}
