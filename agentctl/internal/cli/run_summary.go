package cli

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
)

// A runSummary is a run's last line, for programs.
type runSummary struct {
	Version  int            `json:"version"`
	Run      string         `json:"run"`
	Exit     int            `json:"exit"`
	Profile  action.Profile `json:"profile"`
	Confined bool           `json:"confined"`
	// Error says why the command did not run, or did not finish.
	Error string `json:"error,omitzero"`
	api.Summary
	// Undo says whether changes were saved. If not, Changes is empty whatever happened.
	Undo    bool             `json:"undo"`
	Changes []changes.Listed `json:"changes"`
}

// openSummary prepares to write a run's summary to path. It does so before the run, which may be able to put links on
// the way there. It returns what launch.Options.Report needs.
func openSummary(path string) (func(launch.Result, error) (launch.Result, error), error) {
	write, err := summaryWriter(path)
	if err != nil {
		return nil, api.Errorf(api.Usage, "--summary: %w", err).WithHint("name a file in a directory that you can write")
	}
	return func(result launch.Result, failure error) (launch.Result, error) {
		summary := runSummary{
			Version: 1, Run: result.ID, Exit: result.Exit, Profile: result.Info.Profile, Confined: result.Info.Confined,
			Summary: result.Summary, Undo: result.Saved, Changes: result.Changes,
		}
		if why := cmp.Or(failure, result.Ended); why != nil {
			summary.Error = why.Error()
		}
		var text bytes.Buffer
		err := view.JSON(&text, summary)
		if err = cmp.Or(err, write(text.Bytes())); err != nil {
			result.Exit = cmp.Or(result.Exit, launch.ExitSetup)
			return result, errors.Join(failure, api.Errorf(api.Failed, "cannot write the summary to %s: %w", path, err))
		}
		return result, failure
	}, nil
}

func summaryWriter(path string) (func([]byte) error, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || filepath.Dir(path) == "/dev") {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // such as /dev/stdout
		return func(data []byte) error {
			_, err := stream.Write(data)
			return errors.Join(err, stream.Close())
		}, err
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	return func(data []byte) error {
		defer dir.Close()
		spare := ".agentctl-" + rand.Text()
		defer dir.Remove(spare) //nolint:errcheck // it is gone if all went well
		if err := dir.WriteFile(spare, data, 0o666); err != nil {
			return err
		}
		return dir.Rename(spare, filepath.Base(path))
	}, err
}
