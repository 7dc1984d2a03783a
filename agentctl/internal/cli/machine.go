package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
	"agentctl/platform/vsock"
)

func newMachineCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "machine",
		Short: "Govern the agents in a virtual machine with its host's broker, over vsock",
		Example: `  agentctl machine key                         # in the machine
  agentctl machine enroll build-vm did:key:z6Mk...   # on the host
  agentctl machine join 101000 did:key:z6Mk...       # in the machine, as enroll printed it`,
	}
}

func newMachineEnrollCommand() *cobra.Command {
	var e api.Enrolment
	cmd := &cobra.Command{
		Use:     "enroll NAME DID",
		Aliases: []string{"enrol"},
		Short:   "On the host: let the holder of a key create runs and use the gateway",
		Example: "  agentctl machine enroll build-vm did:key:z6Mk... --cid 3 --remote https://git.example.com/app.git",
		Args:    cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	profileFlag(cmd, &e.Machine.Profile, "the lowest `PROFILE` that its runs can have (default recommended)")
	flags.Uint32Var(&e.Machine.Context, "cid", 0, "accept the key only from the vsock context ID `N`")
	flags.Uint32Var(&e.Port, "port", 0, "listen on the vsock port `N` (default 100000 plus your uid)")
	flags.StringArrayVar(&e.Machine.Remotes, "remote", nil, "treat `URL` as its runs' git remote; can be repeated")
	flags.StringArrayVar(&e.Machine.Registries, "registry", nil,
		"treat `URL` as its runs' package registry; can be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		e.Machine.Name, e.Machine.DID = args[0], strings.TrimSpace(args[1])
		conn, err := operator(cmd, client.StartBroker)
		if err != nil {
			return err
		}
		defer conn.Close()
		list, err := api.EnrollMachine.Call(cmd.Context(), conn, e)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Enrolled %s. In that machine, run:\n", e.Machine.Name)
		fmt.Println(joinLine(list))
		return nil
	}
	return cmd
}

func joinLine(list api.Machines) string {
	return fmt.Sprintf("agentctl machine join %d %s", list.Port, list.Host)
}

func newMachineListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "On the host: list the enrolled machines, starting the broker if need be",
		Example: "  agentctl machine list --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := client.Operator(cmd.Context(), client.StartBroker)
		if err != nil {
			return err
		}
		defer conn.Close()
		list, err := api.ListMachines.Call(cmd.Context(), conn, api.None{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return view.JSON(os.Stdout, list)
		case len(list.Machines) == 0:
			fmt.Fprintln(os.Stderr, "No machine is enrolled, so vsock is off. Enrol one with: agentctl machine enroll NAME DID")
			return nil
		case list.Listening:
			fmt.Fprintln(os.Stderr, "Listening. A machine joins with:", joinLine(list))
		default:
			fmt.Fprintln(os.Stderr, "Not listening:", view.Text(list.Problem))
		}
		var rows [][]string
		for _, m := range list.Machines {
			from := "any"
			if m.Context != 0 {
				from = strconv.FormatUint(uint64(m.Context), 10)
			}
			rows = append(rows, []string{
				m.Name, from, m.Profile.Title(), m.DID, strings.Join(append(m.Remotes, m.Registries...), ","),
			})
		}
		return view.Table(os.Stdout, []string{"NAME", "CID", "AT LEAST", "KEY", "MAY READ"}, rows)
	}
	return cmd
}

func newMachineRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Aliases: []string{"remove"},
		Short:   "On the host: withdraw a machine's key, and end its runs",
		Example: "  agentctl machine rm build-vm",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, err := client.Operator(cmd.Context(), client.StartBroker)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := api.RemoveMachine.Call(cmd.Context(), conn, api.Target{ID: args[0]}); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Removed %s.\n", args[0])
			return nil
		},
	}
}

// machineDirs refuses inside a run, where the files would be the sandbox's own.
func machineDirs() (dirs.Layout, error) {
	if dirs.RunSocket() != "" {
		return dirs.Layout{}, client.ErrInsideRun
	}
	return dirs.Find()
}

func newMachineKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "key",
		Short:   "In the machine: print its did:key, making one the first time",
		Example: "  agentctl machine key",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			layout, err := machineDirs()
			if err != nil {
				return err
			}
			key, err := vmlink.OwnKey(layout)
			if err == nil {
				fmt.Println(vmlink.DID(key))
			}
			return err
		},
	}
}

func newMachineJoinCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "join [CID:]PORT HOST-DID",
		Short:   "In the machine: have the host's broker govern every later run",
		Example: "  agentctl machine join 101000 did:key:z6Mk...",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			link := vmlink.Link{Host: strings.TrimSpace(args[1]), Dial: vsock.Dial}
			if link.Address, err = vsock.ParseAddress(args[0]); err == nil {
				_, err = vmlink.ParseDID(link.Host)
			}
			if err != nil {
				return api.Errorf(api.Usage, "%w", err).WithHint("on the host, `agentctl machine list` prints the whole command")
			}
			layout, err := machineDirs()
			if err != nil {
				return err
			}
			if link.Key, err = vmlink.OwnKey(layout); err != nil {
				return err
			}
			conn, err := link.Agent(cmd.Context())
			if err != nil {
				return err
			}
			conn.Close()
			if err := link.Save(layout); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "Joined. `agentctl run` now goes to the host's broker; watch and approve there.")
			return nil
		},
	}
}

func newMachineLeaveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "leave",
		Short:   "In the machine: go back to a broker of its own",
		Example: "  agentctl machine leave",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			layout, err := machineDirs()
			if err != nil {
				return err
			}
			if err := vmlink.Leave(layout); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			fmt.Fprintln(os.Stderr, "This machine's runs now go to a broker of its own.")
			return nil
		},
	}
}
