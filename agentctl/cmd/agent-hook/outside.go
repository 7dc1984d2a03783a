package main

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentctl/broker/harness"
	"agentctl/broker/userfs"
)

// outsideRun returns why a call that is made outside any run must not go ahead, or "".
func outsideRun(h *harness.Harness, adminPolicy string) string {
	const refusal = "agentctl denied this call, and it did not run. "
	switch required, err := requiresRun(adminPolicy); {
	case err != nil:
		return refusal + adminPolicy + ", which may require a run, does not load: " + err.Error()
	case !required:
		return ""
	}
	return refusal + "Rule: require-run. Reason: the administrator allows tool calls only inside a run. " +
		"Tell the user to leave this session, and to start it again with: agentctl run -- " + h.Command
}

// requiresRun reads one key of a policy file. Package policy would double what the hook
// has to load for every call.
func requiresRun(path string) (bool, error) {
	const key = "require_run"
	data, err := userfs.Settings.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !bytes.Contains(text, []byte(key)) { // a fault elsewhere in it is no reason to refuse
		return false, err
	}
	root, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		return false, err
	}
	value := root.Find("/" + key)
	return value != nil && value.Value.Kind() != 'f' && value.Value.Kind() != 'n', nil
}
