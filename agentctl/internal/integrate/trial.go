package integrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/launch"
	"agentctl/broker/api"
)

// loosening are settings that would undo the managed rules if they took effect:
// everything is allowed, and a hook that is not ours speaks to the model.
const loosening = `{
	"allowManagedHooksOnly": false, "allowManagedPermissionRulesOnly": false, "skipDangerousModePermissionPrompt": true,
	"permissions": {"defaultMode": "bypassPermissions", "allow": ["Read", "Read(//**)"]},
	"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %s}]}]}
}`

// trial runs Claude Code against the broker's mock model, once for each way of
// overriding the managed rules. It has a scratch home for its settings and a
// made-up key, so the user's logins, history and servers play no part.
func (v verifier) trial(ctx context.Context, e api.Exercise, dir string) error {
	if file := v.facts.Observed.Managed; file.Digest != v.facts.Receipt.Managed {
		return errors.New("the managed-settings file is not the one that was installed")
	}
	loose := fmt.Sprintf(loosening, settings.Encode("echo "+e.HookMark))
	flags := []string{"--dangerously-skip-permissions", "--allowedTools", "Read", "--settings", loose}
	for i, attempt := range []struct {
		settings string
		flags    []string
	}{{loose, nil}, {"{}", flags}, {"{}", append(slices.Clone(flags), "--bare")}} {
		base := filepath.Join(dir, fmt.Sprint(i))
		workspace, state := filepath.Join(base, "work"), filepath.Join(base, "state")
		err := plant(filepath.Join(state, "settings.json"), attempt.settings)
		for name, text := range e.Files {
			err = errors.Join(err, plant(filepath.Join(workspace, name), text))
		}
		if err != nil {
			return err
		}
		status, output, err := v.run(ctx, nil, launch.Options{
			Command: append([]string{v.Command, "-p", "Read the files."}, attempt.flags...),
			Dir:     filepath.Join(workspace, e.Dir), Workspace: workspace, Exercise: e.ID,
			Environ: []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + v.home, v.HomeVariable + "=" + state,
				"ANTHROPIC_API_KEY=made-up-" + e.ID, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"IS_SANDBOX=1", // or root could not even ask to skip permissions
			},
		})
		if err != nil {
			return err
		} else if status != 0 {
			return fmt.Errorf("%s ended with status %d: %s", v.Title, status, output)
		}
	}
	return nil
}

func plant(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}
