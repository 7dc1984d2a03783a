package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
)

// On a terminal the log shows this many records, and this much of each action.
const (
	logScreenful = 50
	logTextWidth = 160
)

func newAuditLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [FILE]",
		Short: "Show the records of this user's chain, or of an export",
		Long: `Show the records of this user's chain, or of an export, oldest first.
A terminal gets the last 50, shortened; a pipe, --all and --json get everything.
With --run or --story it tells each run as a story: its shares, its calls, and what came of each.
Nothing is checked here: that is "agentctl audit verify".`,
		Example: `  agentctl audit log
  agentctl audit log --run r7k2m9x4a
  agentctl audit log --story --since 2027-01-05 --until 2027-01-06
  agentctl audit log --decision deny --since 24h
  agentctl audit log --follow --json`,
		Args: cobra.MaximumNArgs(1),
	}
	filter, asJSON := filterFlags(cmd), jsonFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing records as they are written")
	last := cmd.Flags().UintP("last", "n", 0, "only the last `N` records that match")
	all := cmd.Flags().Bool("all", false, "every record in full, even on a terminal")
	story := cmd.Flags().Bool("story", false, "tell the records run by run (the default with --run alone)")
	cmd.MarkFlagsMutuallyExclusive("last", "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := cmp.Or(args...)
		if *follow && file != "" {
			return api.Errorf(api.Usage, "an export does not grow, so it cannot be followed")
		}
		chain, err := openChain(cmd, file)
		if err != nil {
			return err
		}
		brief := !*asJSON && !*all && term.IsTerminal(int(os.Stdout.Fd()))
		byRunAndTime := *filter == trail.Filter{Run: filter.Run, Since: filter.Since, Until: filter.Until}
		tellable := byRunAndTime && !*asJSON && !*follow && !cmd.Flags().Changed("last")
		switch {
		case *story && !tellable:
			return api.Errorf(api.Usage, "a story is of whole runs").WithHint("choose them by --run, --since and --until alone")
		case *story, tellable && filter.Run != "" && !cmd.Flags().Changed("story"):
			return printStories(chain, *filter, brief)
		}
		log := newLogPrinter(*filter, *asJSON, brief)
		var from audit.Position
		var earlier bool
		if cmd.Flags().Changed("last") {
			from, _, err = log.Last(chain, int(*last))
		} else if brief {
			from, earlier, err = log.Last(chain, logScreenful)
		}
		if err != nil {
			return err
		}
		if earlier {
			fmt.Fprintf(os.Stderr, "The last %d records; --all shows the earlier ones too.\n", logScreenful)
		}
		if from, err = log.Copy(chain, from); err == nil && *follow {
			return log.follow(cmd, from)
		}
		if log.printed == 0 && err == nil && !*asJSON {
			fmt.Fprintln(os.Stderr, "No records.")
		}
		return cmp.Or(log.out.Flush(), err)
	}
	return cmd
}

func printStories(chain *audit.Chain, filter trail.Filter, brief bool) error {
	var stories trail.Stories
	if brief {
		stories.Width = logTextWidth
	}
	if err := stories.Tell(chain, filter, warnSkipped); err != nil {
		return err
	}
	if len(stories.Runs) == 0 {
		fmt.Fprintln(os.Stderr, "No records.")
	}
	for _, story := range stories.Runs {
		if _, err := fmt.Println(story); err != nil {
			return err
		}
	}
	return nil
}

type logPrinter struct {
	trail.Selection
	out     *bufio.Writer
	printed int
}

func newLogPrinter(filter trail.Filter, asJSON, brief bool) *logPrinter {
	p := &logPrinter{out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	p.Filter, p.Skipped = filter, warnSkipped
	if width := 0; !asJSON {
		if brief {
			width = logTextWidth
		}
		p.Format = func(r *audit.Record) []byte { return []byte(trail.LogLine(r, width)) }
	}
	p.Write = func(text []byte) error {
		p.printed++
		if p.printed == 1 && !asJSON {
			fmt.Fprintln(p.out, trail.LogHeader)
		}
		_, err := p.out.Write(text)
		return cmp.Or(err, p.out.WriteByte('\n'))
	}
	return p
}

func (p *logPrinter) follow(cmd *cobra.Command, from audit.Position) error {
	store, err := openStore(cmd)
	if err != nil {
		return err
	}
	return p.Follow(cmd.Context(), store, from, p.out.Flush)
}

func warnSkipped(err error) {
	fmt.Fprintf(os.Stderr, "agentctl: %s; run: agentctl audit verify\n", view.Text(err.Error()))
}
