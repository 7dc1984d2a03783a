package authority

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/platform/durable"
)

const storeVersion = 1

// stored is approvals.json: the approvals that are kept always. Each names the
// parts that it covers by digest, and describes them with secrets masked.
type stored struct {
	Version   int         `json:"version"`
	Approvals []*approval `json:"approvals"`
}

// OpenApprovals starts with the approvals that are kept in the file at path.
func OpenApprovals(path string) (*Approvals, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Approvals{path: path}, nil
	}
	var file stored
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, api.Errorf(api.Failed, "cannot read %s: %w", path, err).WithHint("remove it to be asked again")
	}
	if file.Version != storeVersion {
		return nil, api.Errorf(api.Incompatible, "%s has version %d", path, file.Version).WithHint("upgrade agentctl")
	}
	return &Approvals{path: path, given: file.Approvals}, nil
}

func (a *Approvals) store(given []*approval) error {
	file := stored{Version: storeVersion}
	for _, p := range given {
		if p.run == nil {
			file.Approvals = append(file.Approvals, p)
		}
	}
	data, err := json.Marshal(file, jsontext.Multiline(true))
	if err == nil {
		err = durable.WriteFile(a.path, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot store approvals: %w", err)
	}
	return nil
}
