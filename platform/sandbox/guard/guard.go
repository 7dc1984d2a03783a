// Package guard is the seccomp supervisor of a Linux sandbox. It sees each call
// that makes, changes or removes a file, reaches a socket or starts a program.
// It has a change judged by its real path, and what was there saved first.
//
// It never lets a change through after looking at it, since the caller could
// swap a path or a link in between. It copies the arguments, resolves them to
// descriptors, judges those, and makes the call itself. A call that fails has
// changed nothing.
package guard

// MaxContent is the size in bytes of the largest file that is judged by its content.
const MaxContent = 64 << 20

// An Op is a kind of change.
type Op uint8

// The kinds of change.
const (
	Write Op = iota // an open that creates or may write, or a truncation
	Mkdir
	Mknod // also binding a socket
	Symlink
	Link
	Rename
	Remove
	Chmod
)

// A Change is a call that is about to be made. Its paths are absolute and free of
// links, as the sandbox shows them, in whatever namespace the caller is.
type Change struct {
	Op   Op
	Path string
	// From is the source of a Rename or a Link. It is empty for a file without a name.
	From string
	// Target is a symbolic link's text.
	Target string
	// Exchange marks a Rename that swaps Path and From.
	Exchange bool
	// Exists says that something is at Path.
	Exists bool
	// IsDir and Mode, with its type, describe what is made, moved, removed or changed.
	// An exchange counts as a directory's if either side is one.
	IsDir bool
	Mode  uint32
	// Program is the caller's executable, once the change is asked about.
	Program string
	// Content is the source's, for AskWithContent.
	Content []byte
	// Drafted marks the second question about a Write that was ruled Drafted. It has the Content.
	Drafted bool
}

// An Interest is what must happen before a change is made.
type Interest uint8

// The interests in a change.
const (
	Ignore Interest = iota
	Refuse
	// Ask waits for a Ruling. While it is about renaming a directory, so do all other changes.
	Ask
	// AskWithContent is Ask for a Rename or a Link of a regular file. Exactly the bytes
	// that were judged arrive, in a new file, since the old one may still be open.
	// Any other change is asked about without content.
	AskWithContent
)

// A Ruling answers a question about a change.
type Ruling uint8

// The rulings.
const (
	Denied Ruling = iota
	Allowed
	// Drafted gives an open a nameless file to write, which is asked about again once it is closed.
	Drafted
)

// A Refusal is a call that failed because of the sandbox.
type Refusal struct {
	What string // "write" or "connect"
	Path string
	// Missing says only that the sandbox has nothing at Path. Perhaps the machine has not either.
	Missing bool
}

// A Program is about to be started.
type Program struct {
	Path string // of the executable, free of links
	Args []string
	Dir  string
}
