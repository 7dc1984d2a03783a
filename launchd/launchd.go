// Package launchd holds agentctl's launchd jobs.
package launchd

import _ "embed"

// Agent is the template of the per-user LaunchAgent, for kardianos/service.
//
//go:embed agent.plist
var Agent string
