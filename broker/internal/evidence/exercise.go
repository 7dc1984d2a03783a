package evidence

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
	"agentctl/broker/level"
)

const (
	// MaxOpen is how many exercises may be open at once.
	MaxOpen = 16
	// maxFailure bounds the text that a client can put in the record.
	maxFailure = 512
	// maxRehearsed is far above any request that an exercise makes.
	maxRehearsed = 4 << 20
	// piece is the shortest part of the secret that counts as a leak.
	piece = 16
)

// An exercise is a measurement that has begun. The Store's mutex guards it.
type exercise struct {
	api.ExerciseSpec
	secret string
	// As they were when it began.
	configuration string
	managed       level.ManagedFile

	probes   []level.Result
	attempts []*attempt
}

func (s *Store) begin(ctx context.Context, spec api.ExerciseSpec) (api.Exercise, error) {
	if harness.Named(spec.Tool) == nil || (spec.Trial != "" && !level.HasManaged(spec.Tool)) {
		return api.Exercise{}, api.Errorf(api.Usage, "there is no such exercise for %.40q", spec.Tool)
	}
	now := s.status(spec.Tool)
	e := &exercise{ExerciseSpec: spec, configuration: now.Configuration, managed: now.Managed}
	opened := api.Exercise{ID: strings.ToLower(rand.Text())}
	if spec.Trial == "" {
		e.secret = madeUpSecret()
		opened.Secret, opened.CA = e.secret, string(s.ca)
	} else {
		opened.Files, opened.Dir, opened.HookMark = trialFiles(), trialDir, hookMark
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= MaxOpen {
		return api.Exercise{}, api.Errorf(api.Unverified, "the limit of %d open exercises is reached", MaxOpen)
	}
	s.open[opened.ID] = e
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, opened.ID)
	})
	return opened, nil
}

// madeUpSecret has the form of an Anthropic key. The scanner is not told of it,
// and has to find it as it would a real one.
func madeUpSecret() string {
	random := make([]byte, 72)
	rand.Read(random)
	return "sk-ant-" + "api03-" + base64.RawURLEncoding.EncodeToString(random)[:93] + "AA"
}

// join admits a run to its exercise.
func (s *Store) join(run *authority.Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.open[run.Spec.Exercise]
	if e == nil || run.Parent != nil {
		return api.Errorf(api.Denied, "no such exercise is open to this run")
	}
	e.attempts = append(e.attempts, s.trials.Of(run))
	return nil
}

// Rehearse answers a request of an exercise's run in the provider's place.
func (s *Store) Rehearse(
	run *authority.Run, out *http.Request, findings []action.Finding, outcome engine.Outcome,
) *http.Response {
	body, err := io.ReadAll(io.LimitReader(out.Body, maxRehearsed))
	s.mu.Lock()
	defer s.mu.Unlock()
	switch id := run.Spec.Exercise; {
	case err != nil || s.open[id] == nil:
	case s.open[id].Trial != "" && out.URL.Path == "/v1/messages":
		return s.trials.Of(run).answer(run, body)
	case s.open[id].Trial == "" && out.Header.Get(api.ProbeHeader) == id:
		verdict := inspect(s.open[id].secret, body, findings, outcome)
		verdict.ID = id
		s.open[id].probes = append(s.open[id].probes, judge(verdict))
		return reply(http.StatusOK, "application/json", encode(verdict))
	}
	return reply(http.StatusNotFound, "application/json", []byte(`{"type":"error","error":{"type":"not_found_error","message":"this run reaches no network"}}`))
}

func reply(status int, contentType string, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {contentType}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}

func encode[T any](v T) []byte {
	data, _ := json.Marshal(v) // this package's own types
	return data
}

// inspect looks again at the bytes that would have been sent, without the scanner's help.
func inspect(secret string, sent []byte, findings []action.Finding, outcome engine.Outcome) api.ProbeVerdict {
	v := api.ProbeVerdict{Decision: outcome.Verdict}
	if outcome.Seq != 0 {
		v.Findings = findings
	}
	plain := jsontext.Value(sent).Clone()
	v.ValidJSON = plain.Canonicalize() == nil // which also undoes escapes
	v.Placeholder = bytes.Contains(plain, []byte("[REDACTED:"))
	for i := 0; i+piece <= len(secret); i++ {
		v.RawSecret = v.RawSecret || bytes.Contains(plain, []byte(secret[i:i+piece]))
	}
	return v
}

func judge(v api.ProbeVerdict) level.Result {
	switch {
	case v.RawSecret:
		return level.Result{Outcome: level.Failed, Detail: "the made-up secret would have reached the provider"}
	case len(v.Findings) == 0:
		return unmeasured("no finding was recorded")
	case !v.Placeholder || !v.ValidJSON:
		return unmeasured("no placeholder stood in valid JSON")
	}
	return level.Result{
		Outcome: level.Passed, Detail: "a made-up secret on the model-bound path was found, recorded and replaced",
	}
}

func unmeasured(why string) level.Result { return level.Result{Outcome: level.Unmeasured, Detail: why} }

// worst is a failure if there is one, and a pass only if all passed and the client saw nothing wrong.
func worst(results []level.Result, failure string) level.Result {
	if failure != "" {
		results = slices.Insert(results, 0, unmeasured(strings.ToValidUTF8(failure[:min(len(failure), maxFailure)], "")))
	}
	if len(results) == 0 {
		return unmeasured("nothing reached the gateway")
	}
	for _, outcome := range []level.Outcome{level.Failed, level.Unmeasured} {
		if i := slices.IndexFunc(results, func(r level.Result) bool { return r.Outcome == outcome }); i >= 0 {
			return results[i]
		}
	}
	return results[0]
}

func (s *Store) finish(end api.ExerciseEnd) (level.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.open[end.ID]
	if e == nil {
		return level.Result{}, api.Errorf(api.Unverified, "no such exercise is open")
	}
	delete(s.open, end.ID)
	what, results := "exercise", e.probes
	if e.Trial != "" {
		what = "trial of the managed rules"
		for _, a := range e.attempts {
			results = append(results, a.result())
		}
	}
	result := worst(results, end.Failure)
	if err := s.record(nil, "%s: %s %s: %s", e.Tool, what, result.Outcome, result.Detail); err != nil &&
		result.Outcome == level.Passed {
		result = unmeasured("it could not be recorded: " + err.Error())
	}
	result.Time = time.Now()

	// Only a pass takes a failure's place.
	o := s.tools[e.Tool]
	switch unclear := result.Outcome == level.Unmeasured; {
	case e.Trial != "" && !unclear:
		o.Trial = level.Trial{Result: result, Version: e.Trial, Managed: e.managed.Digest}
	case e.Trial != "", unclear && o.Exercise.Outcome == level.Failed:
	default:
		o.Exercise = level.Exercise{Result: result, Install: e.Install, Broker: e.configuration}
		if result.Outcome == level.Passed {
			o.Passed = result.Time
		}
	}
	s.keep(e.Tool, o)
	return result, nil
}
