package journal

import (
	"io"
	"testing"
	"testing/synctest"

	"agentctl/broker/audit"
	"agentctl/tests/support/chain"
)

func TestAnExportHasTheRecordThatWasWrittenAMomentAgo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := filled(t, 3)
		must(t, j.Append(new(chain.Workday(3))))
		c, err := audit.Open(j.dir)
		must(t, err)
		if lines, err := c.Export(io.Discard); lines != 4 || err != nil {
			t.Errorf("exported %d records of 4: %v", lines, err)
		}
	})
}
