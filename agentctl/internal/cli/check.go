package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/classify"
	"agentctl/broker/client"
	"agentctl/broker/config"
	"agentctl/broker/models"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// A checker prints explanations.
type checker struct {
	explain.Checker
	asJSON bool
	out    *bufio.Writer
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [-- 'SHELL LINE']",
		Short: "Explain how a command or a tool call would be decided, without running it",
		Long: `Check judges a shell line or, without one, each {"tool_name", "tool_input"} line on standard input.
It needs no broker, and exits 0 whatever the decisions are. agentctl run confines by default: --confined shows that case.`,
		Example: `  agentctl check --confined -- 'make test && git push'
  echo '{"tool_name": "Read", "tool_input": {"file_path": "~/.ssh/id_rsa"}}' | agentctl check --json`,
	}
	asJSON, profile := jsonFlag(cmd), judgedProfileFlag(cmd)
	confined := cmd.Flags().Bool("confined", false, "judge as in a confined run (the default if policy requires one)")
	workspace := cmd.Flags().String("workspace", "", "take `DIR` as the workspace")
	other := cmd.Flags().String("policy", "", "judge by `FILE` in place of your policy")
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		c := checker{asJSON: *asJSON, out: bufio.NewWriter(cmd.OutOrStdout())}
		c.Profile, c.Confined = *profile, *confined
		if c.Env, err = checkEnv(cmd.Context(), *workspace); err != nil {
			return err
		}
		user, err := chosenPolicy(cmd, *other)
		if errors.Is(err, client.ErrInsideRun) {
			fmt.Fprintln(cmd.ErrOrStderr(), "The user's own policy cannot be read from here, so its rules are left out.")
		} else if err != nil {
			return err
		}
		policies, err := explain.NewPolicies(user)
		if err != nil {
			return err
		}
		if c.Layers, err = policies.Layers(c.Env.Workspace); err != nil {
			return err
		}
		if !cmd.Flags().Changed("confined") { // or else every line would be denied, and no rule tried
			c.Confined = slices.ContainsFunc([]*policy.File{c.Layers.Admin, c.Layers.User, c.Layers.Project},
				func(f *policy.File) bool { return f != nil && f.RequireConfined })
		}
		switch {
		case len(args) > 0:
			err = c.report(classify.Shell(c.Env, shellLine(args)))
		case term.IsTerminal(int(os.Stdin.Fd())):
			err = api.Errorf(api.Usage, "there is nothing to check").WithHint("give a line: agentctl check -- 'git push'")
		default:
			err = c.lines(cmd.InOrStdin())
		}
		return cmp.Or(c.out.Flush(), err)
	}
	return cmd
}

// currentWorkspace is the git root of the current directory, or else that directory.
func currentWorkspace() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if dir, err = userfs.Local.Resolve(dir); err != nil {
		return "", err
	}
	return launch.Workspace(dir), nil
}

// shellLine is one argument as it is. Several have been split by the user's
// shell already, so one that holds a space is still one word.
func shellLine(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \t\n")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// checkEnv describes this machine to the classifier. The workspace need not exist.
func checkEnv(ctx context.Context, workspace string) (env classify.Env, err error) {
	layout, err := dirs.Find()
	if err != nil {
		return env, err
	}
	env = classify.Env{
		Workspace: workspace, Temp: []string{"/tmp", os.TempDir()}, Own: []string{layout.Config, layout.State, layout.Run},
		Files: userfs.Local,
	}
	if workspace == "" {
		env.Dir = "."
		if env.Workspace, err = currentWorkspace(); err != nil {
			return env, err
		}
	}
	env.Dir = cmp.Or(env.Dir, env.Workspace)
	if env.Home, err = os.UserHomeDir(); err != nil {
		env.Home = "/nonexistent"
	}
	for _, dir := range []*string{
		&env.Workspace, &env.Dir, &env.Home, &env.Temp[0], &env.Temp[1], &env.Own[0], &env.Own[1], &env.Own[2],
	} {
		if *dir, err = filepath.Abs(*dir); err == nil {
			*dir, err = userfs.Local.Resolve(*dir)
		}
		if err != nil {
			return env, api.Errorf(api.Usage, "%w", err)
		}
	}
	if dirs.RunSocket() != "" {
		return env, nil
	}
	cfg, err := visibleConfig(ctx, layout)
	env.Describe = func(p *action.Part) {
		if slices.ContainsFunc(cfg.Routes, func(r config.Route) bool { return r.Host.Host == p.Host }) {
			p.Marks = append(p.Marks, action.Routed)
		}
		if models.At(p.Host, "") != "" {
			p.Marks = append(p.Marks, action.ModelHost)
		}
	}
	return env, err
}

// lines answers each line of input. One that is not a call is denied, so that
// answers stay in step with questions, and makes the command fail at the end.
func (c *checker) lines(input io.Reader) (failure error) {
	in := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), 64<<10)
	for number := 1; ; number++ {
		if in.Buffered() == 0 { // whoever writes the questions may be waiting for an answer
			if err := c.out.Flush(); err != nil {
				return err
			}
		}
		line, readErr := in.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			a, problem := c.Call(line)
			if problem != nil && failure == nil {
				failure = api.Errorf(api.Usage, "standard input: line %d: %w", number, problem).
					WithHint(`write one object a line: {"tool_name": "Bash", "tool_input": {"command": "ls"}}`)
			}
			if err := c.report(a); err != nil {
				return err
			}
		}
		if readErr == io.EOF {
			return failure
		} else if readErr != nil {
			return readErr
		}
	}
}

func (c *checker) report(a action.Action) error {
	d := c.Explain(a)
	if c.asJSON {
		return view.JSON(c.out, d)
	}
	fmt.Fprintf(c.out, "%s (%s): %s\n", d.Verdict, view.Text(d.Rule), view.Text(d.Reason))
	for _, p := range a.Parts {
		fmt.Fprintf(c.out, "  %s\n", view.Part(p))
	}
	if d.NotEnforced && d.Verdict != action.Allow {
		fmt.Fprintln(c.out, "  Under Observe this is recorded, and not enforced.")
	}
	return nil
}
