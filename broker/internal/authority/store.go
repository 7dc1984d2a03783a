package authority

import (
	"fmt"

	"agentctl/broker/store"
)

// stored is approvals.json: the approvals that are kept always. Each names the
// parts that it covers by digest, and describes them with secrets masked.
type stored struct {
	Approvals []*approval `json:"approvals"`
}

// OpenApprovals starts with the approvals that are kept in the file at path.
func OpenApprovals(path string) (*Approvals, error) {
	file := store.File[stored]{Path: path, Version: 1, Remedy: "remove it to be asked again"}
	kept, err := file.Read()
	return &Approvals{file: file, given: kept.Approvals}, err
}

func (a *Approvals) store(given []*approval) error {
	var kept stored
	for _, p := range given {
		if p.run == nil {
			kept.Approvals = append(kept.Approvals, p)
		}
	}
	if err := a.file.Write(kept); err != nil {
		return fmt.Errorf("cannot store approvals: %w", err)
	}
	return nil
}
