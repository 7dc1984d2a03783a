package undo

import "os"

// OpenForWriting cannot tell on macOS.
func OpenForWriting(*os.File) bool { return false }
