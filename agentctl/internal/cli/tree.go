package cli

import "github.com/spf13/cobra"

// commands is the whole command tree.
func commands() []*cobra.Command {
	return []*cobra.Command{
		newAcceptCommand(),
		newApproveCommand(),
		group(newAuditCommand(),
			newAuditExportCommand(),
			newAuditKeyCommand(),
			newAuditLogCommand(),
			newAuditPruneCommand(),
			newAuditReplayCommand(),
			newAuditReportCommand(),
			newAuditVerifyCommand(),
		),
		newCheckCommand(),
		group(newConfigCommand(),
			newConfigShowCommand(),
			newConfigSetCommand(),
		),
		newConnectCommand(),
		newDenyCommand(),
		newDiffCommand(),
		newDoctorCommand(),
		newGatewayCommand(),
		newGitSSHCommand(),
		newGitSignCommand(),
		group(newIntegrationsCommand(),
			newIntegrationsPlanCommand(),
			newIntegrationsInstallCommand(),
			newIntegrationsRepairCommand(),
			newIntegrationsRemoveCommand(),
			newIntegrationsListCommand(),
			newIntegrationsStatusCommand(),
			newIntegrationsVerifyCommand(),
			newIntegrationsProbeCommand(),
		),
		newLockCommand(),
		group(newMCPCommand(),
			newMCPServeCommand(),
			newMCPEnrollCommand(),
			newMCPWrapCommand(),
		),
		group(newMachineCommand(),
			newMachineEnrollCommand(),
			newMachineListCommand(),
			newMachineRemoveCommand(),
			newMachineKeyCommand(),
			newMachineJoinCommand(),
			newMachineLeaveCommand(),
		),
		newPassphraseCommand(),
		newPendingCommand(),
		group(newPolicyCommand(),
			newPolicyShowCommand(),
			newPolicySetCommand(),
			newAllowHostCommand(),
			newPolicySuggestCommand(),
		),
		newPsCommand(),
		newRevokeCommand(),
		newRunCommand(),
		newScanCommand(),
		group(newSecretCommand(),
			newSecretSetCommand(),
			newSecretListCommand(),
			newSecretRemoveCommand(),
			newSecretBackupCommand(),
			newSecretRestoreCommand(),
			newSecretImportCommand(),
		),
		group(newServiceCommand(),
			newServiceStartCommand(),
			newServiceStopCommand(),
			newServiceStatusCommand(),
			newServiceInstallCommand(),
			newServiceUninstallCommand(),
		),
		newShareCommand(),
		newStatusCommand(),
		newTaskExecCommand(),
		newUndoCommand(),
		newUICommand(),
		newUnlockCommand(),
		newWatchCommand(),
		newWhyCommand(),
		newWatchdogCommand(),
	}
}

// group puts children under parent.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	if !parent.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and success.
		parent.Args = cobra.NoArgs
		parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return parent
}
