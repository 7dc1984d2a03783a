package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/mechanisms"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
)

type statusReport struct {
	Broker struct {
		Running bool `json:"running"`
		// PID is null when the broker is not running.
		PID *int `json:"pid"`
	} `json:"broker"`
	Details *api.BrokerStatus `json:"details,omitzero"`
	// Sensor is null when the broker is not running.
	Sensor *api.SensorStatus `json:"sensor"`
	// Host is the address of the broker that this virtual machine has joined.
	Host     string          `json:"host,omitzero"`
	Runs     []api.RunStatus `json:"runs"`
	Warnings []string        `json:"warnings"`
	// Mechanisms says what each protection does when it is on, not which are.
	Mechanisms []mechanisms.Mechanism `json:"mechanisms"`
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say whether the broker is running, and what it is governing",
		Example: "  agentctl status --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := readStatus(cmd)
		if err != nil {
			return err
		}
		if *asJSON {
			report.Mechanisms = mechanisms.All()
			return view.JSON(cmd.OutOrStdout(), report)
		}
		printStatus(cmd.OutOrStdout(), report)
		return nil
	}
	return cmd
}

// readStatus never starts the broker.
func readStatus(cmd *cobra.Command) (report statusReport, err error) {
	if runtime.GOOS == "darwin" {
		report.Warnings = append(report.Warnings,
			"agentctl has never been run on macOS by its authors: its promises are unverified here")
	}
	layout, err := dirs.Find()
	if err != nil {
		return report, api.Errorf(api.Unavailable, "%w", err)
	}
	report.Warnings = append(report.Warnings, ignoredFiles(layout)...)
	if link, err := vmlink.Joined(layout); err != nil {
		report.Warnings = append(report.Warnings, err.Error())
	} else if link != nil {
		report.Host = fmt.Sprint(link.Address)
	}
	conn, err := client.Operator(cmd.Context(), client.IfRunning)
	if errors.Is(err, client.ErrStopped) {
		return report, nil
	}
	if err != nil {
		return report, err
	}
	defer conn.Close()
	status, err := api.Status.Call(cmd.Context(), conn, api.None{})
	if err != nil {
		return report, err
	}
	report.Broker.Running, report.Broker.PID, report.Details = true, &status.PID, &status
	report.Warnings = append(report.Warnings, status.Problems...)
	if status.Release != api.Release {
		next := "run `agentctl service stop`"
		if status.System {
			next = "it restarts"
		}
		report.Warnings = append(report.Warnings,
			fmt.Sprintf("the broker is %s and agentctl is %s: when its runs are over, %s", status.Release, api.Release, next))
	}
	sensor, err := api.GetSensor.Call(cmd.Context(), conn, api.None{})
	if err != nil {
		return report, err
	}
	report.Sensor = &sensor
	report.Runs, err = api.ListRuns.Call(cmd.Context(), conn, api.None{})
	return report, err
}

// ignoredFiles warns an enrolled user who has since edited the files of their
// per-user broker.
func ignoredFiles(layout dirs.Layout) (warnings []string) {
	enrolment, err := dirs.Enrolled(layout.UID)
	if !layout.System || err != nil {
		return nil
	}
	own, _ := dirs.PerUser()
	for _, file := range [][2]string{{"policy", own.PolicyFile()}, {"config", own.ConfigFile()}} {
		if info, err := os.Stat(file[1]); err == nil && info.ModTime().After(enrolment.Time) {
			warnings = append(warnings,
				fmt.Sprintf("a system broker does not read %[2]s: apply a change with `agentctl %[1]s set %[2]s`", file[0],
					file[1]))
		}
	}
	return warnings
}

func printStatus(w io.Writer, report statusReport) {
	if report.Host != "" {
		fmt.Fprintf(w, "Runs go to the host's broker at vsock %s: see them with `agentctl status` there.\n",
			view.Text(report.Host))
	} else if report.Details == nil {
		fmt.Fprintln(w, "Not protected: the broker is not running. It starts with your next `agentctl run`.")
	}
	if status := report.Details; status != nil {
		mode, passphrase := "per-user", "not set"
		if status.System {
			mode = "system"
		}
		if status.Passphrase {
			passphrase = "set"
		}
		priced := ""
		if status.DollarsToday > 0 {
			priced = " (" + action.Dollars(status.DollarsToday) + " for those with a price)"
		}
		fmt.Fprintf(w,
			"Broker      running (pid %d, %s, %s)\nPassphrase  %s\nSensor      %s\n"+
				"Pending     %d\nTokens      %d today%s\nRuns        %d\n",
			status.PID, mode, view.Text(status.Release), passphrase, view.Text(report.Sensor.String()), status.Pending,
			status.TokensToday, priced, status.Runs)
	}
	for _, run := range report.Runs {
		fmt.Fprintf(w, "  %s  %s  %s\n", run.ID, view.Protection(run.Profile, run.Confined), view.Clip(run.Command, 50))
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(w, "Warning:", view.Text(warning))
	}
}
