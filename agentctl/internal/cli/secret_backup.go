package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/platform/durable"
)

func newSecretBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write all the secrets to a file, encrypted to the passphrase",
		Example: "  agentctl secret backup vault.age",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := openVault(cmd)
			if err != nil {
				return err
			}
			defer v.Close()
			if !v.protected {
				if err := v.setFirstPassphrase("a backup is encrypted to it"); err != nil {
					return err
				}
			}
			data, err := api.BackUp.Call(cmd.Context(), v.Conn, api.Credentials{Passphrase: v.passphrase})
			if err != nil {
				return err
			}
			if err := durable.WriteFile(args[0], data, 0o600); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Wrote %s. It opens with the passphrase as it is today.\n", view.Text(args[0]))
			return nil
		},
	}
}

func newSecretRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Add the secrets of a backup to the vault",
		Example: "  agentctl secret restore vault.age",
		Args:    cobra.ExactArgs(1),
	}
	replace := cmd.Flags().Bool("replace", false, "also overwrite secrets that the vault already has")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		data, err := readBackup(args[0])
		if err != nil {
			return api.Errorf(api.Usage, "%w", err)
		}
		v, err := openVault(cmd)
		if err != nil {
			return err
		}
		defer v.Close()
		backup := api.Backup{Data: data, Passphrase: v.passphrase, Replace: *replace}
		restore := func() (api.Stored, error) { return api.Restore.Call(cmd.Context(), v.Conn, backup) }
		stored, err := restore()
		if api.Is(err, api.Denied) { // it was made under another passphrase
			backup.Passphrase, _ = readPassphrase(cmd, "The backup's passphrase: ")
			if backup.Passphrase != "" {
				stored, err = restore()
			}
		}
		if err == nil && stored.NeedsPassphrase != "" {
			fmt.Fprintln(os.Stderr, "The backup's passphrase becomes the vault's.")
			if err = v.setPassphrase(backup.Passphrase); err == nil {
				stored, err = restore()
			}
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return view.JSON(os.Stdout, stored)
		case len(stored.Kept) > 0:
			fmt.Fprintf(os.Stderr, "Kept as they are (--replace overwrites them): %s\n", strings.Join(stored.Kept, ", "))
		}
		for _, name := range stored.Stored {
			fmt.Println(name)
		}
		return nil
	}
	return cmd
}

func readBackup(path string) ([]byte, error) {
	const limit = api.MaxVault + 1<<20 // with room for the encryption
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is not a backup: a vault's limit is %d MiB", path, api.MaxVault>>20)
	}
	return data, err
}
