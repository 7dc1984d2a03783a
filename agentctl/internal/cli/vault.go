package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

func newPassphraseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "passphrase",
		Short: "Set or change the passphrase that guards approvals and the vault",
		Long: `Set or change the passphrase that guards approvals and the vault.

With --passphrase-fd, give the new passphrase as one line. To change one, give
the present passphrase first and the new one on the next line.`,
		Example: `  agentctl passphrase
  agentctl passphrase --passphrase-fd 3 3<passphrase.txt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v, err := openVault(cmd)
			if err != nil {
				return err
			}
			defer v.Close()
			passphrase, err := v.chooseNew()
			if err != nil {
				return err
			}
			if err := v.setPassphrase(passphrase); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "The passphrase is set. There is no way to recover it.")
			return nil
		},
	}
}

func newLockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "lock",
		Short:   "Lock the vault, and end every task and grant",
		Example: "  agentctl lock",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A broker that started later would open the vault from the keystore.
			conn, err := client.Operator(cmd.Context(), client.StartBroker)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := api.Lock.Call(cmd.Context(), conn, api.None{}); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "The vault is locked.")
			return nil
		},
	}
}

func newUnlockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unlock",
		Short:   "Open the vault; this approves nothing",
		Example: "  agentctl unlock",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			conn, err := operator(cmd, client.StartBroker)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := api.Unlock.Call(cmd.Context(), conn, api.None{}); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "The vault is unlocked.")
			return nil
		},
	}
}

// A vaultSession is an operator's connection for a command that may have to set
// the passphrase, or to use it again.
type vaultSession struct {
	*rpc.Conn
	cmd       *cobra.Command
	protected bool // a passphrase is set
	// passphrase is the one that was presented or, if none is set, the one that
	// --passphrase-fd offers.
	passphrase string
}

func openVault(cmd *cobra.Command) (*vaultSession, error) {
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return nil, err
	}
	v := &vaultSession{Conn: conn, cmd: cmd}
	status, err := api.GetVault.Call(cmd.Context(), conn, api.None{})
	v.protected = status.Passphrase
	if err == nil && (v.protected || v.scripted()) {
		v.passphrase, err = readPassphrase(cmd, "Passphrase: ")
	}
	if err == nil && v.protected {
		err = v.present()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return v, nil
}

func (v *vaultSession) scripted() bool { return v.cmd.Flags().Changed(passphraseFlag) }

func (v *vaultSession) present() error {
	_, err := api.Auth.Call(v.cmd.Context(), v.Conn, api.Credentials{Passphrase: v.passphrase})
	return err
}

// chooseNew asks for a new passphrase: twice, if it is typed.
func (v *vaultSession) chooseNew() (string, error) {
	if v.scripted() && !v.protected {
		return v.passphrase, nil
	}
	passphrase, err := readPassphrase(v.cmd, "New passphrase: ")
	switch {
	case err != nil:
		return "", err
	case v.scripted() && passphrase == "":
		return "", api.Errorf(api.Usage, "a passphrase is already set, and no new one was given").
			WithHint("to change it, give two lines: the present passphrase, then the new one")
	case v.scripted():
		return passphrase, nil
	}
	again, err := readPassphrase(v.cmd, "The same again: ")
	if err == nil && again != passphrase {
		err = api.Errorf(api.Aborted, "the two passphrases differ").WithHint("nothing was changed; run the command again")
	}
	return passphrase, err
}

func (v *vaultSession) setPassphrase(passphrase string) error {
	if _, err := api.SetPassphrase.Call(v.cmd.Context(), v.Conn, api.Credentials{Passphrase: passphrase}); err != nil {
		return err
	}
	v.protected, v.passphrase = true, passphrase
	return v.present()
}

func (v *vaultSession) setFirstPassphrase(why string) error {
	fmt.Fprintf(os.Stderr, "Setting the passphrase, since %s.\n", view.Text(why))
	passphrase, err := v.chooseNew()
	if err != nil {
		return err
	}
	return v.setPassphrase(passphrase)
}

// set stores secrets, after setting a passphrase if the vault needs one.
func (v *vaultSession) set(secrets []api.Secret) (api.Stored, error) {
	stored, err := api.SetSecrets.Call(v.cmd.Context(), v.Conn, secrets)
	if err != nil || stored.NeedsPassphrase == "" {
		return stored, err
	}
	if err := v.setFirstPassphrase(stored.NeedsPassphrase); err != nil {
		return stored, err
	}
	return api.SetSecrets.Call(v.cmd.Context(), v.Conn, secrets)
}
