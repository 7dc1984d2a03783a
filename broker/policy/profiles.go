package policy

import (
	"slices"
	"sync"

	"agentctl/broker/action"
)

// hostWord in a built-in reason is replaced by the host.
const hostWord = "HOST"

// Builtin returns a profile's own rules, which must not be changed. Observe
// has Recommended's. What none of them matches is denied.
func Builtin(profile action.Profile) []Rule {
	if profile == action.Strict {
		return strict()
	}
	return recommended()
}

var recommended = sync.OnceValue(func() []Rule { return profile(true) })
var strict = sync.OnceValue(func() []Rule { return profile(false) })

func of[T comparable](values ...T) List[T] { return values }

func profile(lenient bool) []Rule {
	allow, ask, deny := action.Allow, action.Ask, action.Deny
	rule := func(id string, verdict action.Verdict, m Match, reason string) Rule {
		return Rule{ID: id, Match: m, Decision: verdict, Reason: reason}
	}
	marked := func(marks ...action.Mark) Match { return Match{Mark: marks} }
	ifLenient := func(rules ...Rule) []Rule {
		if lenient {
			return rules
		}
		return nil
	}
	calls, traffic := of(action.ToolCall, action.MCPCall), of(action.Request, action.Tunnel)
	takes, network := of(action.Delete, action.Move), of(action.Network)
	services := of(action.GitRemote, action.Registry, action.GitHubAPI)

	rules := slices.Concat([]Rule{
		rule("launch", allow, Match{Kind: of(action.Launch)}, "a run may start"),
		rule("credential-task", ask, Match{Kind: of(action.Task)},
			"a command is given a secret only when a person approves it"),

		rule("malformed", deny, marked(action.Malformed), "the call cannot be judged; send it again in a simpler form"),
		rule("operator-command", deny, marked(action.OperatorCommand),
			"only the user operates agentctl, from outside the run; tell them what you need"),
		rule("share-request", ask, Match{Kind: of(action.Share), Mark: of(action.Requested)},
			"the sandbox keeps this closed unless it is shared"),
		rule("share", allow, Match{Kind: of(action.Share)}, "the user shared this"),
		rule("harness-background", deny, marked(action.Background),
			"the harness's own background traffic is not needed for the task; to allow it: agentctl policy allow-host HOST"),
		rule("secret-in-request", deny, marked(action.CarriesSecret),
			"the request holds a secret that this host is not trusted with; "+
				"send it without, or ask the user to grant the credential"),
		rule("model-upload", deny, marked(action.Uploads),
			`files are not uploaded to a model host; a rule with "mark": "uploads" would allow it`),
		rule("unknown-key", ask, marked(action.UnknownKey),
			"the run was started with no key for this provider, and this one could be anyone's; "+
				"approve it if it is yours, or start the run with the key in its environment"),
		rule("foreign-key", deny, marked(action.ForeignKey),
			`the request uses an API key that is not this run's; a rule with "mark": "foreign_key" would allow it`),
		rule("new-login", ask, marked(action.NewLogin),
			"this replaces the harness's login, also outside the run; approve it only if you are logging in now"),
		rule("credential-access", deny, Match{Kind: calls, Type: of(action.CredentialAccess)},
			"credentials outside the workspace are off limits; "+
				"for a command that needs one, use: agentctl run --secret NAME -- COMMAND"),
		rule("privilege-escalation", deny, Match{Scope: of(action.Privileged)},
			"this takes another user's rights; do without them, or ask the user to run it"),
		rule("runs-later", ask, marked(action.Underway), "this would run outside the sandbox, with your rights"),
		rule("remove-startup-file", ask, Match{Type: of(action.Delete), Mark: of(action.RunsLater)},
			"this deletes a start-up file, a hook or a harness's settings"),
		rule("startup-file", deny, marked(action.RunsLater),
			"this changes what runs later, outside the run (a start-up file, hook, schedule or harness setting); "+
				"give the user the change to make"),

		rule("tier-4", ask, Match{Tier: of(action.Hidden)},
			"what would run cannot be inspected; write the commands out, or save the script and read it first"),
		rule("granted", allow, marked(action.Granted), "a person granted this use of the credential"),
		rule("push", ask, Match{Kind: traffic, Ref: of("*")},
			`this pushes to another machine; a rule with "ref" would allow such pushes from now on`),
		rule("remote-change", ask, marked(action.ChangesRemote), "this changes something on another machine"),
		rule("outside-grant", ask, marked(action.OutsideGrant), "this would use the user's login for more than reading"),
		rule("discard-work", ask, marked(action.DiscardsWork),
			"this discards work that may exist nowhere else; git stash would keep it"),
		rule("large-copy", ask, marked(action.LargeCopy),
			"the file is changed only once it has been copied, which takes that much of the disk"),
		rule("whole-workspace", ask, marked(action.WholeWorkspace),
			"this would destroy or upset the whole workspace, or its history"),
		rule("unresolved-target", ask, Match{Type: takes, Mark: of(action.Unresolved)},
			"what would be deleted is not known until it runs; name the path itself"),
		rule("delete-outside", ask, Match{Type: takes, Scope: of(action.System)},
			"this deletes something outside the workspace and the temporary directory"),
	}, ifLenient(
		rule("tool-data-confined", allow, Match{Mark: of(action.ToolData), Confined: of(true)},
			"the sandbox decides whether a tool's own data directory may be written"),
	), []Rule{
		rule("system-change", ask, Match{Type: of(action.Write, action.ConfigurationChange), Scope: of(action.System)},
			"this changes the machine outside the workspace and the temporary directory"),
		rule("changed-tool", ask, marked(action.ChangedTool), "its definition has changed since it was first used"),
		rule("opaque-tool", ask, marked(action.OpaqueTool), "its arguments do not show that it stays in the workspace"),

		rule("redirect", allow, marked(action.Redirected), "a read that a person approved was sent on to here"),
		rule("model-host", allow, marked(action.ModelHost), "the host is a model API"),
		rule("route", allow, marked(action.Routed), "a route names the host"),
	}, ifLenient(
		rule("read-remotes", allow, Match{Service: services, Mark: of(action.Fetches)},
			"this reads from the workspace's git remotes or the user's package registries"),
	), []Rule{
		rule("write-remotes", ask, Match{Kind: traffic, Service: services},
			"this may change something on HOST; to allow that from now on: agentctl policy allow-host HOST"),
		rule("any-host", ask, Match{Host: of(`\*`)}, "the provider would contact any server that the model names"),
		rule("unlisted-host", ask, Match{Scope: of(action.Remote), Host: of("*")},
			"the host is not listed; to allow it: agentctl policy allow-host HOST"),
		rule("unresolved-host", ask, Match{
			Type: network, Scope: of(action.Remote), Mark: of(action.Unresolved, action.Tunnelled),
		},
			"where this connects is not known until it runs; name the host itself"),
		rule("gateway-decides", allow, Match{Kind: calls, Type: network, Mark: of(action.Fetches), Confined: of(true)},
			"this only reads, and the gateway decides each of its requests"),
	}, ifLenient(
		rule("remote-query", allow, Match{Kind: calls, Type: network, Mark: of(action.Fetches)}, "this only reads"),
		rule("tier-3-confined", allow, Match{Kind: calls, Tier: of(action.Opaque), Confined: of(true)},
			"a script may run where the sandbox limits it"),
		rule("project-code-confined", allow, Match{Mark: of(action.RunsProjectCode), Confined: of(true)},
			"the project's own code may run where the sandbox limits it"),
	), []Rule{
		rule("tier-3", ask, Match{Tier: of(action.Opaque)},
			"its behaviour is not visible, and only a confined run under Recommended allows that unasked"),
		rule("project-code", ask, marked(action.RunsProjectCode),
			"this runs the project's own code, and only a confined run under Recommended allows that unasked"),
		rule("unconfined-network", ask, Match{Kind: calls, Type: network},
			"nothing holds this to the gateway in an unconfined run"),
		rule("workspace", allow, Match{Kind: calls, Scope: of(action.Repository)}, "ordinary work in the workspace"),
		rule("read-outside", allow, Match{
			Kind: calls, Type: of(action.Read, action.List, action.Execute), Scope: of(action.System),
		},
			"this reads nothing sensitive"),
		rule("local", allow, Match{Kind: calls, Scope: of(action.Local)},
			"this has no lasting effect outside the temporary directory"),
	})
	for i := range rules {
		rules[i].rank = i + 1
	}
	return rules
}
