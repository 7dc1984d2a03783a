package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
)

// headPatience is how long an export waits for a running broker's next head.
const headPatience = 500 * time.Millisecond

func newAuditExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the chain and its signed head to one file, or its records as CSV",
		Long: `Write the chain and its signed head to one file, which verifies anywhere with the public key.
With --since or --until it holds only that period, and still verifies by itself.
A name that ends in .csv gets a table for a spreadsheet instead, which can be filtered but not verified.
The name - means standard output.`,
		Example: `  agentctl audit export chain.jsonl
  agentctl audit export tuesday.jsonl --since 2027-01-05 --until 2027-01-06
  agentctl audit export denied.csv --decision deny`,
		Args: cobra.ExactArgs(1),
	}
	filter, asJSON := filterFlags(cmd), jsonFlag(cmd)
	var format string
	cmd.Flags().Func("format", "write `FORMAT`, jsonl or csv, whatever the name", oneOf(&format, "jsonl", "csv"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := args[0]
		asCSV := format == "csv" || (format == "" && strings.EqualFold(filepath.Ext(file), ".csv"))
		if !asCSV && *filter != (trail.Filter{Since: filter.Since, Until: filter.Until}) {
			return api.Errorf(api.Usage, "a chain with records left out would not verify").
				WithHint("choose by --since and --until alone, filter into FILE.csv, or with: agentctl audit log --json")
		}
		chain, err := openChain(cmd, "")
		if err == nil && chain.Absent() {
			err = errNoChain
		}
		if err == nil && !asCSV {
			chain, err = underHead(cmd, chain)
		}
		if err != nil {
			return err
		}
		var records int
		err = writeOutput(file, func(w io.Writer) (err error) {
			switch {
			case asCSV:
				records, err = exportCSV(w, chain, *filter)
			case *filter != trail.Filter{}:
				records, err = chain.ExportRange(w, filter.Since, filter.Until)
			default:
				records, err = chain.Export(w)
			}
			return err
		})
		if err != nil {
			return err
		}
		if *asJSON && file != "-" {
			return view.JSON(os.Stdout, struct {
				File    string `json:"file"`
				Records int    `json:"records"`
			}{file, records})
		}
		fmt.Fprintf(os.Stderr, "Wrote %s to %s.\n", view.Count(records, "record"), view.Text(file))
		return nil
	}
	return cmd
}

var errNoChain = api.Errorf(api.Unverified, "there is no audit chain here").
	WithHint("one starts with your first: agentctl run -- COMMAND")

// underHead returns the chain once a signed head covers all that it holds now.
// A running broker signs one within moments. After a crash it takes a new broker.
func underHead(cmd *cobra.Command, chain *audit.Chain) (*audit.Chain, error) {
	var newest uint64
	for line, err := range chain.Backward() {
		if r, notRecord := line.Decode(); err == nil && notRecord == nil && !line.Torn {
			newest = r.Seq
		}
		if !line.Torn {
			break
		}
	}
	for deadline := time.Now().Add(headPatience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if head, err := audit.ParseHead(chain.Head); err != nil || head.Seq >= newest || head.Closed {
			return chain, nil
		}
		var err error
		if chain, err = openChain(cmd, ""); err != nil {
			return nil, err
		}
	}
	return reopenWithBroker(cmd)
}

func exportCSV(w io.Writer, chain *audit.Chain, filter trail.Filter) (records int, err error) {
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprint(out, trail.CSVHeader)
	rows := trail.Selection{Filter: filter, Format: trail.CSVRow, Skipped: warnSkipped, Write: func(row []byte) error {
		records++
		_, err := out.Write(row)
		return err
	}}
	_, err = rows.Copy(chain, audit.Position{})
	return records, cmp.Or(err, out.Flush())
}

// writeOutput fills a file that only its owner can read, whole or not at all.
// Standard output, a device or a pipe is written as it is.
func writeOutput(file string, fill func(io.Writer) error) error {
	if file == "-" || file == "/dev/stdout" {
		return fill(os.Stdout)
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(file, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(fill(f), f.Close())
	}
	if layout, err := dirs.Find(); err == nil {
		into, _ := os.Stat(filepath.Dir(file))
		if own, err := os.Stat(layout.AuditDir()); err == nil && os.SameFile(into, own) {
			return api.Errorf(api.Usage, "%s is in the chain's own directory", file).WithHint("write it somewhere else")
		}
	}
	return durable.Write(file, 0o600, fill)
}
