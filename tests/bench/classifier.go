package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
)

func init() {
	rows = append(rows, row{order: 220, name: "classifier: classify and decide a command, CPU", unit: "µs", goal: 40, measure: classifier})
}

// classifier gives the mean processor time, collection included, from a command's
// JSON input to its decision, with links resolved on the real file system.
func classifier(b *bench) (figures, error) {
	inputs, err := agentCommands()
	if err != nil {
		return figures{}, err
	}
	h, err := b.newHome("")
	if err != nil {
		return figures{}, err
	}
	for i := range inputs {
		inputs[i] = bytes.ReplaceAll(inputs[i], []byte("/srv/project"), []byte(h.work))
	}
	env := classify.Env{Workspace: h.work, Home: h.dir, Temp: []string{"/tmp"}, Own: []string{h.state}, Files: userfs.Local}
	medians, err := b.medians(func() (float64, error) {
		start := ownCPU()
		for _, input := range inputs {
			a := classify.Call(env, "Bash", input)
			a.Profile, a.Confined = action.Recommended, true
			policy.Layers{}.Judge(&a)
		}
		return 1000 * milliseconds(ownCPU()-start) / float64(len(inputs)), nil
	})
	if err != nil {
		return figures{}, err
	}
	return figures{Value: medians[0]}, nil
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// agentCommands returns the inputs of recorded calls or, without AGENTCTL_TESTDATA,
// of the classifier's own everyday commands.
func agentCommands() (inputs [][]byte, err error) {
	if dir := os.Getenv("AGENTCTL_TESTDATA"); dir != "" {
		data, err := os.ReadFile(filepath.Join(dir, "agent-commands.jsonl"))
		for line := range bytes.Lines(data) {
			var call struct {
				Input json.RawMessage `json:"tool_input"`
			}
			if err := json.Unmarshal(line, &call); err != nil {
				return nil, err
			}
			inputs = append(inputs, call.Input)
		}
		return inputs, err
	}
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "agentctl/broker/classify").Output()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "everyday.txt"))
	for line := range strings.Lines(string(data)) {
		if !strings.ContainsAny(line[:1], "#[\n") {
			input, _ := json.Marshal(map[string]string{"command": strings.ReplaceAll(line, "⏎", "\n")})
			inputs = append(inputs, input)
		}
	}
	return inputs, err
}
