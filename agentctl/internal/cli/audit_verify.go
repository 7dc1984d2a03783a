package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/systemd"
)

// progressInterval is how long a verification runs before it shows progress,
// and then how often.
const progressInterval = 250 * time.Millisecond

func newAuditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FILE --key KEYFILE]",
		Short: "Check that nothing has changed in this user's chain, or in an export",
		Example: `  agentctl audit verify
  sudo agentctl audit verify --user alice --journal
  agentctl audit verify chain.jsonl --key laptop.pub
  agentctl audit verify chain.jsonl --key laptop.pub --heads heads.jsonl`,
		Args: cobra.MaximumNArgs(1),
	}
	trust, asJSON := trustFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := trust.verify(cmd, cmp.Or(args...), nil)
		if err != nil {
			return err
		}
		if *asJSON {
			return cmp.Or(view.JSON(os.Stdout, result), verdict(result))
		}
		for _, line := range trail.Summary(result) {
			fmt.Println(view.Text(line))
		}
		return verdict(result)
	}
	return cmd
}

// verdict is the error of a command whose chain did not verify.
func verdict(result audit.Result) error {
	if result.Verified {
		return nil
	}
	return api.Errorf(api.Unverified, "the audit chain does not verify: %s", result.Problems[0]).
		WithHint("keep the files as they are, and compare them with an earlier export or with the company's logs")
}

// auditTrust is what the auditor brings to a verification.
type auditTrust struct {
	keyFile, headsFile  string
	journal, signatures bool
}

func trustFlags(cmd *cobra.Command) *auditTrust {
	t := new(auditTrust)
	cmd.Flags().StringVar(&t.keyFile, "key", "", "trust the public key in `KEYFILE`, not this user's")
	cmd.Flags().StringVar(&t.headsFile, "heads", "", "also check against the signed heads in `FILE`, one to a line")
	cmd.Flags().BoolVar(&t.journal, "journal", false, "also check against the signed heads in systemd's journal")
	cmd.Flags().BoolVar(&t.signatures, "signatures", false, "also check each record's own signature, which is slower")
	return t
}

// verify checks an export, or this user's chain if file is empty. An error
// means that no verification could be made.
func (t *auditTrust) verify(cmd *cobra.Command, file string, visit func(*audit.Record)) (audit.Result, error) {
	// The heads come first: one signed after the chain was opened would pass for a cut.
	options, err := t.options(cmd, file != "")
	var chain *audit.Chain
	if err == nil {
		chain, err = openChain(cmd, file)
	}
	if err == nil && chain.Absent() && len(options.Heads) == 0 {
		err = errNoChain
	}
	if err != nil {
		failure := rpc.AsError(err)
		return audit.Result{}, api.Errorf(api.Unverified, "cannot verify: %s", failure.Message).WithHint(failure.Data.Hint)
	}
	options.Visit, options.Signatures = visit, t.signatures
	if term.IsTerminal(int(os.Stderr.Fd())) {
		next := time.Now().Add(progressInterval)
		options.Progress = func(done, total int64) {
			if time.Now().After(next) {
				fmt.Fprintf(os.Stderr, "\rVerifying %d MiB: %2d%%", total>>20, 100*done/total)
				next = time.Now().Add(progressInterval)
			}
		}
		defer fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	return chain.Verify(options), nil
}

func (t *auditTrust) options(cmd *cobra.Command, export bool) (o audit.Options, err error) {
	const keyHint = "on the machine that wrote the chain, run: agentctl audit key > KEYFILE"
	if t.keyFile != "" {
		data, err := os.ReadFile(t.keyFile)
		if err != nil {
			return o, err
		}
		if o.Key, err = audit.ParseKey(data); err != nil {
			return o, api.Errorf(api.Usage, "%s %w", t.keyFile, err).WithHint(keyHint)
		}
	} else if export {
		own, err := openChain(cmd, "")
		if err == nil {
			o.Key, err = audit.ParseKey(own.Key)
		}
		if err != nil {
			return o, api.Errorf(api.Usage, "an export from another machine needs --key KEYFILE").WithHint(keyHint)
		}
	}
	if t.journal {
		if o.Heads, err = journalHeads(cmd); err != nil {
			return o, err
		}
	}
	if t.headsFile == "" {
		return o, nil
	}
	f, err := os.Open(t.headsFile)
	if err != nil {
		return o, err
	}
	defer f.Close()
	heads, err := audit.ReadHeads(f)
	if err != nil {
		return o, fmt.Errorf("%s: %w", t.headsFile, err)
	}
	o.Heads = append(o.Heads, heads...)
	return o, nil
}

// journalHeads returns the heads that the chain's broker has sent to the
// journal. Those from before an enrolment are of a state that may be gone.
func journalHeads(cmd *cobra.Command) ([]audit.Head, error) {
	layout, _, err := chainDirs(cmd)
	if err != nil {
		return nil, err
	}
	account, hint := os.Geteuid(), "heads go there once the broker is a service: agentctl service install"
	var enrolment dirs.Enrolment
	if layout.System {
		if enrolment, err = dirs.Enrolled(layout.UID); err == nil {
			account, err = dirs.BrokerUID(layout.UID)
		}
		if err != nil {
			return nil, err
		}
		hint = "reading them takes root or the group systemd-journal: sudo agentctl audit verify --journal --user " +
			enrolment.Name
	}
	lines, err := systemd.Heads(cmd.Context(), account, layout.State, enrolment.Time)
	if err != nil {
		return nil, api.Errorf(api.Unverified, "%w", err).WithHint(hint)
	}
	heads, err := audit.ReadHeads(bytes.NewReader(lines))
	if err != nil {
		return nil, api.Errorf(api.Unverified, "the journal %w", err).WithHint(hint)
	}
	return heads, nil
}
