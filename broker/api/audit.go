package api

import "time"

// The chain's files, for a CLI that cannot read the broker's state. They are
// sent as they are: the CLI does its own verifying.
var (
	AuditIndex = Method[None, ChainIndex]{Name: "audit.snapshot"}
	AuditRead  = Method[ChainRange, ChainBytes]{Name: "audit.read"}
	// AuditRange signs a head for the records of a period.
	AuditRange = Method[Period, ChainBytes]{Name: "audit.range"}
)

// AuditPrune drops the chain's files from before Until.
var AuditPrune = Method[Period, Dropped]{Name: "audit.prune"}

// A Period is from Since up to, and without, Until. A zero time leaves that end open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Dropped counts what a prune removed.
type Dropped struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// MaxChainRead is the most bytes that one AuditRead returns.
const MaxChainRead = 4 << 20

// A ChainIndex is the public key, the signed head and the chain's files, oldest first.
type ChainIndex struct {
	Key   []byte       `json:"key"`
	Head  []byte       `json:"head"`
	Files []ChainRange `json:"files"`
}

// A ChainRange is some bytes of one of the chain's files.
type ChainRange struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset,omitzero"`
	Size   int64  `json:"size"`
}

// ChainBytes answers AuditRead. It is empty at the end of the file.
type ChainBytes struct {
	Data []byte `json:"data"`
}
