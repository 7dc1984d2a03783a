package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/gitwire"
	"agentctl/broker/netaddr"
)

// readPush marks a request that pushes or publishes. It reads the refs that a
// push would change, so that each is decided.
func (x *exchange) readPush() error {
	if x.part.Has(action.Fetches) {
		return nil
	}
	location := path.Clean(x.req.URL.Path)
	said := strings.ToLower(location + " " + netaddr.UnescapeQuery(x.req.URL.RawQuery) + " " +
		strings.Join(x.req.Header["Content-Type"], " "))
	// Git's oldest protocol writes a ref as a file, and forges' APIs name one in the same way.
	before, ref, namesRef := strings.Cut(location, "/refs/")
	switch {
	case strings.Contains(said, gitwire.ReceivePack):
		return x.readChanges(strings.TrimSuffix(location, "/"+gitwire.ReceivePack))
	case x.vendor != "":
	case namesRef && (strings.HasPrefix(ref, "heads/") || strings.HasPrefix(ref, "tags/")):
		x.part.Repository, x.part.Ref = x.repository(before), "refs/"+ref
		x.mark(action.ChangesRemote)
	case x.publishes():
		x.part.Evidence = "publishing to " + x.repository(location)
		x.mark(action.ChangesRemote)
	}
	return nil
}

func (x *exchange) repository(path string) string {
	return gitwire.Remote{Host: x.target.Host, Port: strconv.Itoa(int(x.target.Port)), Path: path}.Repository()
}

func (x *exchange) readChanges(repository string) error {
	if x.incoming == nil || x.unmeasured {
		return malformed(errors.New("it is a push whose refs cannot be read"))
	}
	var body io.Reader = x.incoming
	if x.body != nil {
		body = bytes.NewReader(x.plain)
	}
	push, err := gitwire.ReadPush(body)
	if err != nil {
		return malformed(fmt.Errorf("it is a push whose refs cannot be read: %w", err))
	}
	if len(push.Changes) == 0 {
		// Before a large push, git tries its login with an empty one.
		if n, _ := io.CopyN(io.Discard, body, 1); n > 0 {
			return malformed(errors.New("it is a push that names no ref"))
		}
		x.mark(action.Fetches)
	} else {
		x.part.Repository = x.repository(repository)
		x.push, x.remote = push, gitwire.NameOf(x.part.Repository, x.run.Spec.PushRemotes)
	}
	if x.body == nil {
		x.req.Body = readCloser{io.MultiReader(bytes.NewReader(push.Start), x.incoming), x.incoming}
	}
	return nil
}

// reaching is the part that a push has besides its refs: that the run may read from the
// host at all. A rule about refs must not open a way to every host.
func reaching(push action.Part) action.Part {
	part := action.Part{
		Type: push.Type, Scope: push.Scope, Tier: push.Tier, Host: push.Host, Service: push.Service, Method: http.MethodGet,
	}
	for _, mark := range []action.Mark{action.Routed, action.Fetches, action.Granted} {
		if mark == action.Fetches || push.Has(mark) {
			part.Marks = append(part.Marks, mark)
		}
	}
	return part
}

// refusePush answers as a git server would, so that git prints the reason beside
// each ref. It reports false if the client would not understand that.
func (x *exchange) refusePush(message string) bool {
	report := x.push.Refusal(message)
	if report == nil {
		return false
	}
	_, _ = io.Copy(io.Discard, x.incoming) // git reads nothing until it has sent its pack
	x.w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
	_, _ = x.w.Write(report)
	return true
}

// How registries take a package, whoever sends it.
var (
	publishingPaths = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(PUT .*(/api/v1/crates/.*|/v2/.+/manifests/.*|/api/v2/package/?|/maven-metadata\.xml|` +
			`\.(pom|jar|module|nupkg|gem|whl|crate))|(PUT|POST|DELETE) .*/(api/v1/gems|-/package|-rev)(/.*)?)$`)
	})
	publishingFields = []string{`"_attachments"`, `"dist-tags"`, `name=":action"`}
)

// publishes reports whether a request that does more than read changes a package registry.
func (x *exchange) publishes() bool {
	r := x.req
	switch {
	case strings.Contains(r.URL.Path, "/-/npm/v1/security/"): // an audit, which only asks
		return false
	case r.Method != http.MethodPut && r.Method != http.MethodPost && r.Method != http.MethodDelete:
		return false
	case x.state.services.isRegistry(x.run, x.target.Host, r.URL.Path):
		return true
	case publishingPaths().MatchString(r.Method + " " + r.URL.Path):
		return true
	}
	start := x.bodyStart()
	x.trustSigners(start) // a presigned form names its key in the body
	for _, field := range publishingFields {
		if bytes.Contains(start, []byte(field)) {
			return true
		}
	}
	return false
}

// bodyStart returns the first bytes of a body that may be a package, without using them up.
func (x *exchange) bodyStart() []byte {
	const enough = 16 << 10
	kind := x.req.Header.Get("Content-Type")
	isForm := x.req.Method == http.MethodPost && strings.HasPrefix(kind, "multipart/")
	isDocument := x.req.Method == http.MethodPut && strings.Contains(kind, "json")
	switch {
	case x.incoming == nil, !isForm && !isDocument:
		return nil
	case x.body != nil:
		return x.plain
	}
	start, _ := io.ReadAll(io.LimitReader(x.incoming, enough)) // an error comes again with the next Read
	x.req.Body = readCloser{io.MultiReader(bytes.NewReader(start), x.incoming), x.incoming}
	return start
}
