package mcpserve

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

// MCP Apps, and the one App that this server has.
const (
	appsExtension = "io.modelcontextprotocol/ui"
	appType       = "text/html;profile=mcp-app"
	appURI        = "ui://agentctl/review.html"
	// reviewKey is where the App finds its review: in _meta, which is not for the model.
	reviewKey = "agentctl/review"
)

const (
	// maxShown is the size of the largest question that a harness is asked to show.
	maxShown = 64 << 10
	// maxListed is how much of each action the model is told of.
	maxListed = 2 << 10
)

//go:embed review.html
var appPage string

// answerForm has no default, so that nothing is approved by pressing Enter.
var answerForm = schema(`"answer"`, `
	"answer": {"type": "string", "title": "Answer", "enum": ["deny", "approve"], "description": "An approval is for this one action"}`)

type questionTarget struct {
	ID string `json:"id"`
}

// A shownReview is what the App is given.
type shownReview struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Digest string `json:"digest"`
}

func (s *service) addApprovalTools(server *mcp.Server) {
	looks := &mcp.ToolAnnotations{ReadOnlyHint: true}
	addTool(server, &mcp.Tool{
		Name: toolPending, Title: "List pending approvals", Annotations: looks,
		Description: "List what this agent has asked that is waiting for a person, and why each was held.",
		InputSchema: schema("", ""),
	}, s.pending)
	addTool(server, &mcp.Tool{
		Name: toolEnroll, Title: "Enrol this harness", Annotations: looks,
		Description: "Get a code with which the user can let this harness show them approvals. " +
			"Call it only if they ask for that.",
		InputSchema: schema("", ""),
	}, s.enroll)
	addTool(server, &mcp.Tool{
		Name: toolReview, Title: "Show the user a question", Annotations: looks,
		Description: "Show the user one pending question, for them to approve or deny. The harness must be enrolled.",
		InputSchema: schema(`"id"`, `"id": {"type": "string", "description": "The question's exact ID, such as q7k2m9x4a"}`),
		Meta:        mcp.Meta{"ui": map[string]string{"resourceUri": appURI}},
	}, s.review)
	addTool(server, &mcp.Tool{
		Name: toolDecide, Title: "Answer a question",
		Description: "Give the user's answer to a question that the review App has shown.",
		InputSchema: schema(`"id", "digest", "approve"`, `"id": {"type": "string"}, "digest": {"type": "string"}, "approve": {"type": "boolean"}`),
		Meta:        mcp.Meta{"ui": map[string][]string{"visibility": {"app"}}},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, ruling api.Ruling) (*mcp.CallToolResult, error) {
		return s.decide(ctx, ruling)
	})
	server.AddResource(&mcp.Resource{URI: appURI, Name: "review", Title: "Review a question", MIMEType: appType},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{
				Contents: []*mcp.ResourceContents{{URI: appURI, MIMEType: appType, Text: appPage}},
			}, nil
		})
}

func howToAnswer(req *mcp.CallToolRequest, id string) string {
	how := "Ask the user to run `agentctl approve " + id + "` in a terminal of their own"
	if offered(toolReview, req.ClientCapabilities()) {
		how += " or, if this harness is enrolled, call " + toolReview
	}
	return how + "."
}

// pending lists the questions of this server's run and of its own tasks, and no others.
func (s *service) pending(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, error) {
	conn, err := s.broker()
	if err != nil {
		return nil, err
	}
	questions, err := client.Pending(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, t := range s.ownTasks() {
		if q, err := s.questionOf(ctx, t); err == nil && !slices.ContainsFunc(questions, func(known api.Pending) bool {
			return known.ID == q.ID
		}) {
			questions = append(questions, q)
		}
	}
	if len(questions) == 0 {
		return text("Nothing of this agent's is pending."), nil
	}
	var list strings.Builder
	for _, q := range questions {
		if len(q.Action.Text) > maxListed {
			q.Action.Text = strings.ToValidUTF8(q.Action.Text[:maxListed], "") + "…"
		}
		fmt.Fprintln(&list, view.Question(q))
	}
	return text("%s%s", list.String(), howToAnswer(req, "ID")), nil
}

func (s *service) enroll(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, error) {
	conn, err := s.broker()
	if err != nil {
		return nil, err
	}
	var harness api.Harness
	if info := req.ClientInfo(); info != nil {
		harness.Name = info.Name
	}
	e, err := api.BeginEnrolment.Call(ctx, conn, harness)
	switch {
	case err != nil:
		return nil, err
	case e.Code == "":
		return text("This harness is enrolled as %s, until %s.", e.ID, e.Until.Local().Format(time.DateTime)), nil
	}
	return text(
		"The code is %s. To trust this harness with approvals, "+
			"the user runs this in a terminal of their own, by %s:\n\n  agentctl mcp enroll %[1]s",
		e.Code, e.Until.Local().Format(time.TimeOnly)), nil
}

// review adopts a question and has the harness show it: in the App if it can, or
// else in a form. A form's answer comes back as the same call again, with the
// digest as its state.
func (s *service) review(
	ctx context.Context, req *mcp.CallToolRequest, in questionTarget,
) (*mcp.CallToolResult, error) {
	if form, ok := req.Params.InputResponses["answer"].(*mcp.ElicitResult); ok {
		approve := form.Action == "accept" && form.Content["answer"] == "approve"
		if !approve && form.Action != "decline" && form.Content["answer"] != "deny" {
			return text("The user did not answer, and %.64q is still pending.", in.ID), nil
		}
		return s.decide(ctx, api.Ruling{ID: in.ID, Digest: req.Params.RequestState, Approve: approve})
	}
	conn, err := s.broker()
	if err != nil {
		return nil, err
	}
	review, err := api.Adopt.Call(ctx, conn, api.Target{ID: in.ID})
	if err != nil {
		return nil, err
	}
	shown := view.Question(review.Question)
	switch {
	case len(shown) > maxShown:
		return nil, api.Errorf(api.Usage, "the question is larger than the limit of %d KiB that a harness is asked to show",
			maxShown>>10).
			WithHint("ask the user to run: agentctl approve " + in.ID)
	case hostsApps(req.ClientCapabilities()):
		result := text("The user is being shown question %s. Wait for them to answer it.", in.ID)
		result.Meta = mcp.Meta{reviewKey: shownReview{ID: in.ID, Text: shown, Digest: review.Digest}}
		return result, nil
	}
	return &mcp.CallToolResult{RequestState: review.Digest, InputRequests: mcp.InputRequestMap{
		"answer": &mcp.ElicitParams{
			Mode: "form", Message: "agentctl is holding this for your answer:\n\n" + shown, RequestedSchema: answerForm,
		},
	}}, nil
}

func (s *service) decide(ctx context.Context, ruling api.Ruling) (*mcp.CallToolResult, error) {
	conn, err := s.broker()
	if err == nil {
		_, err = api.DecideAdopted.Call(ctx, conn, ruling)
	}
	switch {
	case err != nil:
		return nil, err
	case ruling.Approve:
		return text("The user approved %s, once. If its action was refused while it waited, try that again unchanged.",
			ruling.ID), nil
	}
	return text("The user denied %s. Do not try it again or work around it.", ruling.ID), nil
}
