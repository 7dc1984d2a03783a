package main

import (
	"bytes"
	"errors"
	"io/fs"

	"agentctl/broker/config"
	"agentctl/broker/harness"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
)

// outsideRun returns why a call that is made outside any run must not go ahead, or "".
func outsideRun(h *harness.Harness, adminPolicy string) string {
	const refusal = "agentctl denied this call, and it did not run. "
	data, err := userfs.Settings.Read(adminPolicy)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err != nil:
		return refusal + "The administrator's policy, which may require a run, cannot be read: " + err.Error()
	case !bytes.Contains(config.Text(data), []byte("require_run")): // a fault elsewhere in it is no reason to refuse
		return ""
	}
	switch admin, err := policy.Parse(adminPolicy, data); {
	case err != nil:
		return refusal + "The administrator's policy, which may require a run, does not load: " + err.Error()
	case !admin.RequireRun:
		return ""
	}
	return refusal + "Rule: require-run. Reason: the administrator allows tool calls only inside a run. " +
		"Tell the user to leave this session, and to start it again with: agentctl run -- " + h.Command
}
