package undo

import "strings"

// A node is what a Saver remembers of a path that the run has touched, or of a directory above one. Nodes form a tree,
// so that renaming a directory costs the same whatever is below it.
type node struct {
	parent   *node
	name     string
	children map[string]*node

	// turn is the latest in which the path's earlier content was saved, or in which it had none.
	turn int
	// last is what the run left there. While it is unstamped, only its inode and mode are certain.
	last State
	// open is set from when the run opens it for writing until it is stamped. A file's names can share it.
	open *opens
	// blind says that its closes cannot be seen, so it is stamped when the step ends.
	blind bool
	// anyMode says that its mode may have changed, through a descriptor, since last was set.
	anyMode bool
	// foreign says that somebody else has written to it since the run did.
	foreign bool
	// twins are the other names of the file.
	twins []*node
	// watch is a directory's number with the watcher, or 0.
	watch int
}

// opens follows the run's open descriptions that can write to a file.
type opens struct {
	count int
	// foreign says that somebody else has written to the file since the last was closed.
	foreign bool
}

// held reports whether the run can still write to the file without opening it again.
func (n *node) held() bool { return n.open != nil && n.open.count > 0 }

// find returns the node of a path below n, and makes it if need be.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path[1:], "/") {
		child := n.children[name]
		if child == nil {
			child = new(node)
			child.attach(n, name)
		}
		n = child
	}
	return n
}

func (n *node) attach(parent *node, name string) {
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	n.parent, n.name = parent, strings.Clone(name)
	parent.children[n.name] = n
}

// swap exchanges the places of two nodes, with all that is below them.
func (n *node) swap(other *node) {
	parent, name := n.parent, n.name
	n.attach(other.parent, other.name)
	other.attach(parent, name)
}

func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	return n.parent.path() + "/" + n.name
}
