package engine

import (
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
)

// shows reports whether someone who saw part saw the ref that request pushes.
func shows(part, request *action.Part) bool {
	prefix, several := strings.CutSuffix(part.Ref, "*")
	switch {
	case request.Has(action.Tunnelled): // it could push anything, which a call such as `ssh HOST` shows as well
		return part.Ref == "*" || (part.Ref == "" && part.Host != "" && part.Method == "")
	case part.Ref == "" && request.Command == "": // not git's protocol, so the call showed the request itself
		return part.Host != "" && !part.Has(action.Fetches) && part.Method == request.Method
	case part.Ref == "", part.Repository != request.Repository:
		return false
	case request.Has(action.DiscardsWork) && !part.Has(action.DiscardsWork):
		return false
	case several:
		return strings.HasPrefix(request.Ref, prefix)
	case strings.HasPrefix(request.Ref, "refs/tags/") && !strings.Contains(part.Command, part.Ref):
		// A bare name is taken for a branch's, but the same call may make a tag of it.
		return action.ShortRef(part.Ref) == action.ShortRef(request.Ref)
	}
	return part.Ref == request.Ref
}

// allowedAsCall allows a push or a publish that the profile would ask about, if a
// running call showed it and a rule allows that call's command to make it.
func (e *Engine) allowedAsCall(run *authority.Run, q *Question, d action.Decision) (action.Decision, bool) {
	if q.Action.Kind != action.Request || (d.Rule != "push" && d.Rule != "remote-change") {
		return d, false
	}
	for _, n := range e.ledgers.Of(run).changing() {
		call := Question{Action: action.Action{Kind: action.ToolCall, Tool: n.tool}}
		for _, i := range d.Asked {
			request := q.Action.Parts[i]
			if k := slices.IndexFunc(n.changes, func(p action.Part) bool { return implies(&p, &request) }); k >= 0 {
				request.Command = n.changes[k].Command
				call.Action.Parts = append(call.Action.Parts, request)
			}
		}
		if len(call.Action.Parts) < len(d.Asked) {
			continue
		}
		if ruled := e.judge(run, &call).Ruled; ruled.Verdict == action.Allow {
			q.Ref = n.outcome.Seq
			return ruled, true
		}
	}
	return d, false
}

// changing returns the running calls that change something on another machine.
func (l *ledger) changing() (found []entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if len(n.changes) > 0 && n.running() {
			found = append(found, *n)
		}
	}
	return found
}
