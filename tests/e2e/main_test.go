// Package e2e tests the built programs as their users meet them.
package e2e

import (
	"testing"

	"agentctl/tests/support/rig"
	_ "agentctl/tests/support/seeded"
)

func TestMain(m *testing.M) { rig.Main(m) }
