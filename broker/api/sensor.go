package api

import "agentctl/broker/action"

// The sensor serves every broker of a machine. A broker connects to it, and
// believes it only if it runs under this account.
const (
	SensorSocket  = "/run/agentctl-sensor/sensor.sock"
	SensorAccount = "agentctl-sensor"
)

// GetSensor is served to an operator by the broker, and to the broker by the sensor.
var GetSensor = Method[None, SensorStatus]{Name: "sensor.status"}

// Methods on the sensor's socket.
var (
	// Subscribe comes first. It fails if the sensor is Absent.
	Subscribe = Method[Subscription, None]{Name: "sensor.subscribe"}
	// WatchRun returns once the run's processes are being reported.
	WatchRun = Method[Watched, None]{Name: "sensor.watch"}
	// UnwatchRun returns once all that the run did has been reported.
	UnwatchRun = Method[Target, None]{Name: "sensor.unwatch"}
	// Report is the sensor's notification to a broker.
	Report = Method[Sighting, None]{Name: "sensor.report"}
)

// SensorStatus says whether the sensor is reporting to the broker. It is
// optional, so to be Absent is no fault.
type SensorStatus struct {
	Present bool `json:"present"`
	// Reason and Hint say why it is Absent, and what to do about that.
	Reason string `json:"reason,omitzero"`
	Hint   string `json:"hint,omitzero"`
	// TLSAbsent says why a sensor that is present does not see OpenSSL.
	TLSAbsent string `json:"ssl_absent,omitzero"`
	// Lost counts the events that were dropped since the broker connected.
	Lost uint64 `json:"lost"`
}

// String is "present" or "Absent", with whatever qualifies that.
func (s SensorStatus) String() string {
	if !s.Present {
		return "Absent: " + s.Reason
	}
	text := "present (it observes, and stops nothing)"
	if s.TLSAbsent != "" {
		text += "; OpenSSL probes Absent: " + s.TLSAbsent
	}
	if s.Lost > 0 {
		text += "; " + (&action.Observation{Kind: action.SawLoss, Count: s.Lost}).String()
	}
	return text
}

// A Subscription names the user whom a broker serves.
type Subscription struct {
	Version int `json:"version"`
	User    int `json:"user"`
}

// Watched names a run's processes: the owner and all below it or, if Keeper is
// set, all below that child of the owner's.
type Watched struct {
	Run   string `json:"run"`
	Owner int    `json:"owner"`
	// Keeper is numbered as in the owner's PID namespace.
	Keeper int `json:"keeper,omitzero"`
}

// A Sighting is an observation that has not been redacted.
type Sighting struct {
	Run         string             `json:"run,omitzero"`
	Observation action.Observation `json:"observation"`
	Args        []string           `json:"args,omitzero"`
	// Cut says that there were more arguments.
	Cut bool `json:"cut,omitzero"`
}
