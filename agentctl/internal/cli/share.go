package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/confine"
	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

// shareFlags adds the flags that name shares. The function that it returns reads them.
func shareFlags(cmd *cobra.Command) func() ([]action.Shared, error) {
	flags := []struct {
		mode  action.Mark
		usage string
	}{
		{action.ShareRead, "let the run read `PATH`"},
		{action.ShareWrite, "let the run read and write `PATH`"},
		{action.ShareSocket, "let the run reach the Unix socket at `PATH`"},
		{action.SharePort, "let the run reach `PORT` on this machine's loopback"},
		{action.SharePublish, "serve the run's `PORT` (or OUTSIDE:INSIDE) on this machine's loopback"},
	}
	values := make([]*[]string, len(flags))
	for i, flag := range flags {
		values[i] = cmd.Flags().StringArray(string(flag.mode), nil, flag.usage)
	}
	cmd.Flags().Bool(string(action.ShareSigning), false, "sign the run's commits and tags with your key")
	cmd.Flags().Bool(string(action.ShareEditor), false, "let the agent show diffs in your editor, and see your selection")
	cmd.Flags().Bool(string(action.ShareClipboard), false, "let the run read an image on the clipboard")
	return func() (shares []action.Shared, err error) {
		for _, mode := range []action.Mark{action.ShareSigning, action.ShareEditor, action.ShareClipboard} {
			if given, _ := cmd.Flags().GetBool(string(mode)); given {
				shares = append(shares, action.Shared{Mode: mode})
			}
		}
		for i, flag := range flags {
			for _, value := range *values[i] {
				shared, err := parseShare(flag.mode, value)
				if err != nil {
					return nil, err
				}
				shares = append(shares, shared)
			}
		}
		return shares, nil
	}
}

// parseShare makes a path absolute, but leaves its links.
func parseShare(mode action.Mark, value string) (action.Shared, error) {
	shared := action.Shared{Mode: mode}
	if mode != action.SharePort && mode != action.SharePublish {
		dir, err := os.Getwd()
		switch rest, inHome := strings.CutPrefix(value+"/", "~/"); {
		case value == "":
			return shared, api.Errorf(api.Usage, "--%s: the path is empty", mode)
		case inHome: // no shell expands --read=~/lib
			dir, err = os.UserHomeDir()
			shared.Path = dir + "/" + strings.TrimSuffix(rest, "/")
		case filepath.IsAbs(value):
			shared.Path, err = value, nil
		default:
			shared.Path = dir + "/" + value
		}
		return shared, err
	}
	first, second, pair := strings.Cut(value, ":")
	outside, errOutside := strconv.ParseUint(first, 10, 16)
	inside, errInside := strconv.ParseUint(cmp.Or(second, first), 10, 16)
	if errOutside != nil || errInside != nil || outside == 0 || inside == 0 || (pair && mode == action.SharePort) {
		return shared, api.Errorf(api.Usage, "--%s: %q is not a port", mode, value).
			WithHint("use --port 5432, --publish 3000, or --publish 8080:3000")
	}
	shared.Port = uint16(outside)
	if inside != outside {
		shared.Inside = uint16(inside)
	}
	return shared, nil
}

func newShareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "share [RUN]",
		Short: "Give a run one more path, port or socket, without restarting it",
		Long: `Give a run one more path, port or socket, without restarting it.

Without RUN it is for this workspace's live runs. With no flag it lists what is shared.
Known credentials stay hidden inside a shared directory, unless you name them.`,
		Example: `  agentctl share --read ../lib
  agentctl share --always --port 5432
  agentctl share --remove --write ~/notes`,
		Args: cobra.MaximumNArgs(1),
	}
	named, asJSON := shareFlags(cmd), jsonFlag(cmd)
	always := cmd.Flags().Bool("always", false, "also share it with every later run in this workspace")
	remove := cmd.Flags().Bool("remove", false, "take it back, and forget it for this workspace")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		shares, err := named()
		if err != nil {
			return err
		}
		if len(shares) == 0 && (*always || *remove) {
			return api.Errorf(api.Usage, "name what to share").
				WithHint("add --read, --write, --port, --publish, --socket, --signing, --editor or --clipboard")
		}
		dir, err := resolvedDir(".")
		if err != nil {
			return err
		}
		change := api.ShareChange{Run: cmp.Or(args...), Workspace: launch.Workspace(dir), Always: *always}
		var list []api.Sharing
		if len(shares) == 0 {
			list, err = listShares(cmd, change)
		} else {
			list, err = changeShares(cmd, change, shares, *remove)
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return view.JSON(cmd.OutOrStdout(), list)
		case len(shares) == 0:
			return printShares(cmd, list)
		}
		for _, s := range list {
			verb := map[bool]string{false: "Shared with", true: "Taken back from"}[*remove]
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s: %s\n", verb, sharedWith(s), view.Text(s.String()))
		}
		return nil
	}
	return cmd
}

func sharedWith(s api.Sharing) string {
	if s.Run != "" {
		return "run " + s.Run
	}
	return "every run here"
}

func printShares(cmd *cobra.Command, list []api.Sharing) error {
	if len(list) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing is shared.")
		return nil
	}
	rows := make([][]string, len(list))
	for i, s := range list {
		mode, what, _ := strings.Cut(s.String(), " ")
		rows[i] = []string{mode, what, cmp.Or(s.Run, "always")}
	}
	return view.Table(cmd.OutOrStdout(), []string{"SHARE", "WHAT", "WITH"}, rows)
}

func listShares(cmd *cobra.Command, change api.ShareChange) ([]api.Sharing, error) {
	connect := client.Operator
	if dirs.RunSocket() != "" {
		connect = client.Agent
	}
	conn, err := connect(cmd.Context(), client.StartBroker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return api.ListShares.Call(cmd.Context(), conn, change)
}

func changeShares(
	cmd *cobra.Command, change api.ShareChange, shares []action.Shared, remove bool,
) (changed []api.Sharing, err error) {
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	method := api.RemoveShare
	if !remove {
		method = api.AddShare
		if err := authenticate(cmd, conn); err != nil {
			return nil, err
		}
	}
	for _, change.Share = range shares {
		if remove {
			change.Share = asShared(cmd, change)
		} else if change.Share, err = confine.Resolve(change.Share); err != nil {
			return nil, err
		}
		list, err := method.Call(cmd.Context(), conn, change)
		if err != nil {
			return nil, err
		}
		changed = append(changed, list...)
	}
	return changed, nil
}

// asShared spells a share as the broker has it. Its path may be gone, or have become a link.
func asShared(cmd *cobra.Command, change api.ShareChange) action.Shared {
	shared := change.Share
	if shared.Path == "" {
		return shared
	}
	shared.Path = filepath.Clean(shared.Path)
	list, _ := listShares(cmd, change) // the change will fail in the same way
	if !slices.ContainsFunc(list, func(s api.Sharing) bool { return s.Shared == shared }) {
		shared.Path = dirs.Resolve(change.Share.Path)
	}
	return shared
}

// offerShare returns a launch's Offer.
func offerShare(cmd *cobra.Command) func(string, api.ShareChange) (bool, error) {
	return func(need string, change api.ShareChange) (never bool, err error) {
		fmt.Fprintln(cmd.ErrOrStderr(), "agentctl: "+view.Text(need)+".")
		answer, err := askVisible("Let it read that? [y]es, [a]lways, [N]ot now, ne[v]er: ")
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "v", "never":
			return true, nil
		case "a", "always":
			change.Always = true
		case "y", "yes":
		default:
			return false, err
		}
		_, err = changeShares(cmd, change, []action.Shared{change.Share}, false)
		return false, err
	}
}
