package classify

import "agentctl/broker/action"

func marks(m ...action.Mark) []action.Mark { return m }

// The effects that a command can have besides those on the files it names. A
// row of the command tables points at one, and the call fills in the rest.
var (
	inert    = action.Part{Type: action.Read, Scope: action.Local, Tier: action.Known}
	internal = action.Part{Type: action.AgentInternal, Scope: action.Local, Tier: action.Visible}

	// On the directory in which the command runs.
	inspects = action.Part{Type: action.Read, Scope: action.Repository, Tier: action.Known}
	edits    = action.Part{Type: action.Write, Scope: action.Repository, Tier: action.Known}
	builds   = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Known}
	discards = action.Part{Type: action.Delete, Scope: action.Repository, Tier: action.Known, Marks: []action.Mark{action.DiscardsWork}}
	loads    = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Known, Marks: []action.Mark{action.RunsProjectCode}}
	runs     = action.Part{Type: action.Execute, Scope: action.Repository, Tier: action.Opaque}
	hidden   = action.Part{Type: action.Execute, Scope: action.Local, Tier: action.Hidden}

	// On this machine.
	surveys    = action.Part{Type: action.List, Scope: action.System, Tier: action.Known}
	manages    = action.Part{Type: action.Execute, Scope: action.System, Tier: action.Opaque}
	configures = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known}
	disrupts   = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known, Marks: []action.Mark{action.Disrupts}}
	persists   = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known, Marks: []action.Mark{action.RunsLater}}
	operates   = action.Part{Type: action.ConfigurationChange, Scope: action.System, Tier: action.Known, Marks: []action.Mark{action.OperatorCommand}}
	escalates  = action.Part{Type: action.Execute, Scope: action.Privileged, Tier: action.Known}
	reveals    = action.Part{Type: action.CredentialAccess, Scope: action.System, Tier: action.Known}

	// On another machine.
	queries       = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Marks: []action.Mark{action.Fetches}}
	changes       = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Marks: []action.Mark{action.ChangesRemote}}
	connects      = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Opaque, Marks: []action.Mark{action.Tunnelled}}
	downloads     = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.Registry, Marks: []action.Mark{action.Fetches}}
	publishes     = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.Registry, Marks: []action.Mark{action.ChangesRemote}}
	fetches       = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.GitRemote, Marks: []action.Mark{action.Fetches}}
	pushes        = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.GitRemote, Marks: []action.Mark{action.ChangesRemote}}
	readsGitHub   = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.GitHubAPI, Marks: []action.Mark{action.Fetches}}
	changesGitHub = action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Known, Service: action.GitHubAPI, Marks: []action.Mark{action.ChangesRemote}}
)
