package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
)

func newAuditReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE.html",
		Short: "Verify the chain and write one self-contained page for a reviewer",
		Long: `Verify the chain and write one self-contained page for a reviewer.
Filters choose what the page shows; the whole chain is verified all the same.
If it does not verify, the page says so and the exit status is 6.`,
		Example: `  agentctl audit report review.html --since 7d
  agentctl audit report review.html --from chain.jsonl --key laptop.pub`,
		Args: cobra.ExactArgs(1),
	}
	filter, trust, asJSON := filterFlags(cmd), trustFlags(cmd), jsonFlag(cmd)
	from := cmd.Flags().String("from", "", "report on the export in `FILE`, not this user's chain")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, report := args[0], trail.NewReport()
		if filepath.Ext(file) == ".jsonl" {
			return api.Errorf(api.Usage, "%s is named like an export, and the page would replace it", file).
				WithHint("to report on an export: agentctl audit report FILE.html --from EXPORT")
		}
		result, err := trust.verify(cmd, *from, func(r *audit.Record) {
			if filter.Match(r) {
				report.Add(r)
			}
		})
		if err != nil {
			return err
		}
		source := filepath.Base(*from)
		if *from == "" {
			source, _ = os.Hostname()
		}
		if err := writeOutput(file, func(w io.Writer) error {
			return report.Write(w, result, source, filter.String())
		}); err != nil {
			return err
		}
		if *asJSON && file != "-" {
			return cmp.Or(view.JSON(os.Stdout, result), verdict(result))
		}
		fmt.Fprintf(os.Stderr, "%s\nWrote %s.\n", trail.Summary(result)[0], view.Text(file))
		return verdict(result)
	}
	return cmd
}
