package gitproxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
)

// gitObject is how a commit or a tag begins. The user's key signs nothing else,
// such as a release, a mail or a push's certificate.
var gitObject = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(tree [0-9a-f]{40,64}\n(parent|author) |object [0-9a-f]{40,64}\ntype )`)
})

func sign(ctx context.Context, e *engine.Engine, run *authority.Run, s api.Signing) (api.Signature, error) {
	if !gitObject().Match(s.Object) {
		return api.Signature{}, api.Errorf(api.Denied, "only commits and tags are signed for a run")
	}
	root, share := run.Root(), action.Shared{Mode: action.ShareSigning}
	if !slices.Contains(root.Shares(), share) {
		if out := e.Share(ctx, root, engine.Share{Shared: share, Requested: true}); !out.Allowed() {
			return api.Signature{}, api.Errorf(api.Denied, "signing is not shared with this run (rule %s): %s", out.Rule,
				out.Reason)
		}
	}
	note := fmt.Sprintf("signed a git object whose text has the SHA-256 digest %x", sha256.Sum256(s.Object))
	if err := e.Commit(run, audit.Record{Event: audit.EventCredential, Claim: audit.Observed, Note: note}); err != nil {
		return api.Signature{}, err
	}
	return api.MakeSignature.Call(ctx, root.Owner, s)
}
