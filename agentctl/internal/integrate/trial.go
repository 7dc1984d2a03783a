package integrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentctl/agentctl/internal/launch"
	"agentctl/broker/api"
)

// trial runs the tool against the broker's mock model, once for each way of
// overriding the managed rules. It has a scratch home for its settings and a
// made-up key, so the user's logins, history and servers play no part.
func (v verifier) trial(ctx context.Context, e api.Exercise, dir string) error {
	if file := v.facts.Observed.Managed; file.Digest != v.facts.Receipt.Managed {
		return errors.New("the managed-settings file is not the one that was installed")
	}
	for i, trial := range v.setup.Trials(e) {
		base := filepath.Join(dir, fmt.Sprint(i))
		workspace, state := filepath.Join(base, "work"), filepath.Join(base, "state")
		var err error
		for name, text := range trial.Files {
			err = errors.Join(err, plant(filepath.Join(state, name), text))
		}
		for name, text := range e.Files {
			err = errors.Join(err, plant(filepath.Join(workspace, name), text))
		}
		if err != nil {
			return err
		}
		status, output, err := v.run(ctx, nil, launch.Options{
			Command: append([]string{v.Command}, trial.Args...),
			Dir:     filepath.Join(workspace, e.Dir), Workspace: workspace, Exercise: e.ID,
			Environ: append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + v.home, v.Files.Variable + "=" + state},
				trial.Env...),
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
