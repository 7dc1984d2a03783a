package cli

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/scan"
)

// changeFlags are those of the commands that make a plan.
type changeFlags struct {
	integrate.Options
	scope               string
	noWrap, dryRun, yes bool
}

// planner makes a plan with the flags as they stand.
type planner func(*cobra.Command, *integrate.Integration) (*integrate.Plan, error)

func (f *changeFlags) addInstall(cmd *cobra.Command) {
	flags := cmd.Flags()
	profileFlag(cmd, &f.Profile, "`PROFILE`: recommended, strict or observe-only (default: as installed, or recommended)")
	flags.StringVar(&f.scope, "scope", "user", "whose settings to change: user or project")
	flags.BoolVar(&f.Managed, "install-managed-settings", false,
		"also install the tool's managed settings, through sudo")
	flags.BoolVar(&f.Replace, "replace-managed-settings", false,
		"with that, set aside a managed-settings file that somebody else wrote")
	flags.BoolVar(&f.noWrap, "no-wrap-mcp", false, "do not start the tool's stdio MCP servers through agentctl")
}

func (f *changeFlags) addScope(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.scope, "scope", "", "user or project (default: both)")
}

func (f *changeFlags) addConsent(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the changes and make none")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "make the changes without asking")
}

func (f *changeFlags) parse() error {
	f.Scope = integrate.Scope(f.scope)
	switch {
	case f.Scope != integrate.Anywhere && f.Scope != integrate.User && f.Scope != integrate.Project:
		return api.Errorf(api.Usage, "%q is not a scope", f.scope).WithHint("use user or project")
	case f.Replace && !f.Managed:
		return api.Errorf(api.Usage, "--replace-managed-settings needs --install-managed-settings")
	}
	return nil
}

func (f *changeFlags) install(cmd *cobra.Command, in *integrate.Integration) (plan *integrate.Plan, err error) {
	if f.Servers, err = policyServers(cmd); err != nil {
		return nil, err
	}
	f.Wrap = !f.noWrap
	plan, err = in.Install(cmd.Context(), f.Options)
	if err != nil || len(plan.Wraps) == 0 || f.yes || f.dryRun || !canAsk() {
		return plan, err
	}
	f.Wrap = confirm("Start these MCP servers through `agentctl mcp wrap`: " + view.Text(strings.Join(plan.Wraps, ", ")))
	if f.Wrap {
		return plan, nil
	}
	return in.Install(cmd.Context(), f.Options)
}

func newIntegrationsPlanCommand() *cobra.Command {
	f := &changeFlags{dryRun: true}
	cmd := &cobra.Command{
		Use: "plan", Short: "Show every change that install would make, as a diff",
		Example: "  agentctl integrations plan claude-code --profile strict",
	}
	f.addInstall(cmd)
	return f.command(cmd, toolsOnPath, f.install, "")
}

func newIntegrationsInstallCommand() *cobra.Command {
	f := &changeFlags{}
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Merge agentctl's hooks and rules into a tool's settings",
		Example: `  agentctl integrations install codex --yes
  agentctl integrations install claude-code --install-managed-settings`,
	}
	f.addInstall(cmd)
	f.addConsent(cmd)
	return f.command(cmd, toolsOnPath, f.install,
		"Installed. `agentctl integrations status %s` says what can be shown so far.")
}

func newIntegrationsRepairCommand() *cobra.Command {
	f := &changeFlags{}
	cmd := &cobra.Command{
		Use: "repair", Short: "Put back agentctl's keys, and touch no others",
		Example: "  agentctl integrations repair gemini --yes",
	}
	f.addScope(cmd)
	f.addConsent(cmd)
	return f.command(cmd, installedTools(api.Failed),
		func(cmd *cobra.Command, in *integrate.Integration) (*integrate.Plan, error) {
			servers, err := policyServers(cmd)
			if err != nil {
				return nil, err
			}
			return in.Repair(cmd.Context(), f.Scope, servers)
		}, "Repaired the integration of %s.")
}

func newIntegrationsRemoveCommand() *cobra.Command {
	f := &changeFlags{}
	cmd := &cobra.Command{
		Use: "remove", Short: "Take out what agentctl added, and keep everything else",
		Example: "  agentctl integrations remove claude-code --dry-run",
	}
	f.addScope(cmd)
	f.addConsent(cmd)
	return f.command(cmd, knownTools, func(_ *cobra.Command, in *integrate.Integration) (*integrate.Plan, error) {
		return in.Remove(f.Scope)
	}, "Removed the integration of %s.")
}

// command shows a plan, gets consent and applies it. done has %s for the tool.
func (f *changeFlags) command(cmd *cobra.Command, all selection, makePlan planner, done string) *cobra.Command {
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.parse() }
	return toolCommand(cmd, all, func(cmd *cobra.Command, in *integrate.Integration, report func(planReport) error) error {
		plan, err := makePlan(cmd, in)
		if err != nil {
			return err
		}
		described, err := describePlan(in, plan)
		if err == nil {
			err = report(described)
		}
		if err != nil || f.dryRun {
			return err
		}
		switch {
		case plan.Refusal() != nil:
			return plan.Refusal()
		case f.yes:
		case !canAsk():
			return api.Errorf(api.Aborted, "nothing was changed: there is no terminal to ask on").
				WithHint("to go ahead, add --yes")
		case !plan.Empty() && !confirm("Make these changes"):
			return api.Errorf(api.Aborted, "nothing was changed").WithHint("to see the changes again, add --dry-run")
		}
		if plan.Empty() {
			return nil
		}
		// An interrupt at sudo's prompt then rolls back at once.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := plan.Apply(ctx); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, done+"\n", in.Name)
		return nil
	}, printPlan)
}

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func confirm(question string) bool {
	fmt.Fprintf(os.Stderr, "%s? [y/N] ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // a terminal gives one line at a time
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

type planReport struct {
	Tool    string         `json:"tool"`
	Changes []changeReport `json:"changes"`
	Managed *managedReport `json:"managed_settings"`
	Wraps   []string       `json:"mcp_servers_wrapped"`
	Notes   []string       `json:"notes"`

	title string
	empty bool
}

type changeReport struct {
	Path string `json:"path"`
	Diff string `json:"diff"`
}

type managedReport struct {
	changeReport
	Content  string `json:"content"`
	Reason   string `json:"reason"`
	Conflict string `json:"conflict,omitzero"`
	Rollback string `json:"rollback"`
	Command  string `json:"command"`
}

// describePlan masks the secrets that a diff's context may hold: settings files often have tokens in them.
func describePlan(in *integrate.Integration, plan *integrate.Plan) (planReport, error) {
	scanner, err := scan.New(scan.Options{Key: []byte(rand.Text())})
	if err != nil {
		return planReport{}, err
	}
	describe := func(c *integrate.Change) changeReport {
		diff, _ := scanner.Redact(c.Diff())
		return changeReport{c.Path, diff}
	}
	report := planReport{Tool: in.Name, Wraps: plan.Wraps, Notes: plan.Notes, title: in.Title, empty: plan.Empty()}
	for _, c := range plan.Changes {
		report.Changes = append(report.Changes, describe(c))
	}
	if m := plan.Managed; m != nil {
		command := "sudo -k " + m.Helper + " " + strings.Join(m.Arguments, " ")
		report.Managed = &managedReport{describe(&m.Change), string(m.Content), m.Reason, m.Conflict, m.Rollback, command}
	}
	return report, nil
}

func printPlan(w io.Writer, report planReport) error {
	block := func(text string) { fmt.Fprintln(w, view.Block("", strings.ReplaceAll(text, "\r\n", "\n"))) }
	for _, c := range report.Changes {
		block(c.Diff)
	}
	if m := report.Managed; m != nil {
		block(fmt.Sprintf(
			"\nThis needs an administrator.\nPath:      %s\nReason:    %s\nConflict:  %s\nRollback:  %s\nCommand:   %s",
			m.Path, m.Reason, cmp.Or(m.Conflict, "none"), m.Rollback, m.Command))
		if m.Content != "" {
			block("Exact bytes:\n" + m.Content)
		}
		block("Diff:\n" + m.Diff)
	}
	for _, note := range report.Notes {
		fmt.Fprintln(w, "Note:", view.Text(note))
	}
	if report.empty {
		fmt.Fprintf(w, "%s: nothing to change.\n", report.title)
	}
	return nil
}
