//go:build !linux || compared

package sandbox

// Supervised is false where changes can be found only afterwards. The build tag lets Linux test that way too.
const Supervised = false
