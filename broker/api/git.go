package api

// Methods by which git in a run uses the user's keys, which stay outside it.
var (
	// ConnectGit joins the socket that it carries to a git service of one of the
	// workspace's SSH remotes, and answers when that ends. For any other address it
	// fails with Unsupported, and has read nothing.
	ConnectGit = Method[GitService, ToolExit]{Name: "git.connect"}
	// SignGit signs a commit or a tag, if signing is shared with the run.
	SignGit = Method[Signing, Signature]{Name: "git.sign"}

	// The broker runs nothing. Once it has decided, it calls these on the owner of
	// the outermost run.

	// StartSSH runs the user's ssh, with the socket that it carries as standard input and output.
	StartSSH = Method[GitService, ToolExit]{Name: "launcher.ssh"}
	// MakeSignature runs the user's signing program.
	MakeSignature = Method[Signing, Signature]{Name: "launcher.sign"}
)

// A GitService is what git asks ssh for.
type GitService struct {
	Login string `json:"login"` // [USER@]HOST
	Port  string `json:"port,omitzero"`
	Path  string `json:"path"`
	// Service is git-upload-pack or git-receive-pack.
	Service string `json:"service"`
	// Version2 asks for version 2 of git's protocol.
	Version2 bool `json:"version2,omitzero"`
}

// A ToolExit is how one of the user's programs ended.
type ToolExit struct {
	Exit int `json:"exit"`
	// Errors is the end of what it wrote to standard error.
	Errors string `json:"errors,omitzero"`
}

// A Signing holds a commit or a tag, as git hands it to a signing program.
type Signing struct {
	Object []byte `json:"object"`
}

// A Signature is what the signing program wrote.
type Signature struct {
	ToolExit
	Text string `json:"text,omitzero"`
}
