//go:build linux && !compared

package sandbox

// Supervised says that the keeper sees each change before it is made, and so can save it and have it judged.
const Supervised = true
