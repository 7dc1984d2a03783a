package api

import (
	"time"

	"agentctl/broker/action"
)

// Methods about the virtual machines that may use the broker over vsock.
var (
	// EnrollMachine adds a machine, or replaces the one of that name and ends its runs.
	EnrollMachine = Method[Enrolment, Machines]{Name: "machine.enroll"}
	// RemoveMachine takes a name, and ends the machine's runs.
	RemoveMachine = Method[Target, None]{Name: "machine.remove"}
	ListMachines  = Method[None, Machines]{Name: "machine.list"}
	// CreateMachineRun is CreateRun over vsock, which carries no descriptors.
	CreateMachineRun = Method[MachineRunSpec, RunInfo](CreateRun)
)

// A Machine is a key, and what the operator lets its holder have. A machine's own
// states could be its agent's.
type Machine struct {
	Name string `json:"name"`
	DID  string `json:"did"`
	// Context, if set, is the only vsock context ID that the key works from.
	Context uint32 `json:"cid,omitzero"`
	// Profile is the lowest that its runs can have.
	Profile action.Profile `json:"profile"`
	// Remotes and Registries take the place of those in its runs' specs.
	Remotes    []string  `json:"remotes,omitzero"`
	Registries []string  `json:"registries,omitzero"`
	Enrolled   time.Time `json:"enrolled"`
}

// An Enrolment asks for a Machine.
type Enrolment struct {
	Machine Machine `json:"machine"`
	// Port, if set, is the port to listen on. The first enrolment chooses it.
	Port uint32 `json:"port,omitzero"`
}

// Machines are those enrolled, and how they reach the broker.
type Machines struct {
	// Host is the broker's did:key. It and Port are set once a machine has been enrolled.
	Host      string `json:"host,omitzero"`
	Port      uint32 `json:"port,omitzero"`
	Listening bool   `json:"listening"`
	// Problem is why the broker is not listening although a machine is enrolled.
	Problem  string    `json:"problem,omitzero"`
	Machines []Machine `json:"machines"`
}

// A MachineRunSpec is a RunSpec from a machine.
type MachineRunSpec struct {
	RunSpec
	// Gateway is the loopback address in the machine at which the run will find the
	// gateway. Only a nested run can do without, and it then shares its parent's.
	Gateway string `json:"gateway,omitzero"`
}
