package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Methods for a process that relays one MCP server.
var (
	// OpenMCP says which server this connection relays. It comes first, and once.
	OpenMCP = Method[MCPServer, None]{Name: "mcp.open"}
	// PinMCP reports tools that the server has listed, before its client sees them.
	PinMCP = Method[[]MCPTool, None]{Name: "mcp.pin"}
	// DecideMCP asks whether a call may be forwarded. It waits while a person decides.
	DecideMCP = Method[MCPCall, CallDecision]{Name: "mcp.decide"}
	// MCPHeld tells the relay that a call has started to wait for a person.
	MCPHeld = Method[Ticket, None]{Name: "mcp.held"}
	// CancelMCP ends such a wait.
	CancelMCP = Method[Ticket, None]{Name: "mcp.cancel"}
)

// MaxMCPDirs is how many directories one server can be given.
const MaxMCPDirs = 64

// An MCPServer is a program that speaks MCP on its standard streams.
type MCPServer struct {
	// Run names a run that this connection owns. A process inside a run leaves it out.
	Run string `json:"run,omitzero"`
	// Command is what pins and approvals know the server by.
	Command string `json:"command"`
	// Dirs are those against which the server might resolve a relative path.
	Dirs []string `json:"dirs,omitzero"`
}

// An MCPTool is what is kept of a tool's definition.
type MCPTool struct {
	Name        string `json:"name"`
	Digest      string `json:"digest"`
	ReadOnly    bool   `json:"read_only,omitzero"`
	Destructive bool   `json:"destructive,omitzero"`
}

// A Ticket is the relay's own number for a call.
type Ticket struct {
	Ticket uint64 `json:"ticket"`
}

// An MCPCall is a tools/call or a resources/read that has not been forwarded.
type MCPCall struct {
	Ticket    uint64         `json:"ticket,omitzero"`
	Tool      string         `json:"tool,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Resource is set, in place of Tool, when Arguments holds a resource's "uri".
	Resource bool `json:"resource,omitzero"`
	// Resumes says that the server answered the same call by asking for it again.
	Resumes bool `json:"resumes,omitzero"`
	// Unreadable, if set, says why a message that may hold a call cannot be judged.
	Unreadable string `json:"unreadable,omitzero"`
}

// Methods by which a harness that the operator trusts can answer questions.
var (
	// BeginEnrolment gives this connection a code for the operator to confirm, or
	// its enrolment if it has one.
	BeginEnrolment = Method[Harness, HarnessEnrolment]{Name: "enrolment.begin"}
	// Adopt gives an enrolled connection a question to show.
	Adopt = Method[Target, Review]{Name: "enrolment.adopt"}
	// DecideAdopted approves an adopted question once, or denies it.
	DecideAdopted = Method[Ruling, None]{Name: "enrolment.decide"}

	// GetEnrolment tells the operator who showed a code.
	GetEnrolment = Method[Confirmation, HarnessEnrolment]{Name: "enrolment.get"}
	Enrol        = Method[Confirmation, HarnessEnrolment]{Name: "enrolment.confirm"}
	// ListEnrolments gives those that are in force.
	ListEnrolments = Method[None, []HarnessEnrolment]{Name: "enrolment.list"}
)

// A Harness is what an MCP client calls itself. It is untrusted.
type Harness struct {
	Name string `json:"name"`
}

// A HarnessEnrolment is a connection's right to answer questions, or its request for that.
type HarnessEnrolment struct {
	ID string `json:"id"`
	// Code is set until the operator has confirmed it.
	Code    string    `json:"code,omitzero"`
	Harness string    `json:"harness"`
	PID     int       `json:"pid"`
	Until   time.Time `json:"until"`
}

// A Confirmation is the operator's answer to a code.
type Confirmation struct {
	Code    string  `json:"code"`
	Seconds float64 `json:"seconds,omitzero"`
}

// A Review is an adopted question. Its Digest is good for this connection only,
// and until the question is adopted again.
type Review struct {
	Question Pending `json:"question"`
	Digest   string  `json:"digest"`
}

// A Ruling is a person's answer to a Review.
type Ruling struct {
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Approve bool   `json:"approve"`
}
