package api

import "time"

// GetCloudKeys asks a run's owner for the present keys of one of its user's cloud logins.
var GetCloudKeys = Method[CloudLogin, CloudKeys]{Name: "cloud.keys"}

// A ModelHost is a base URL or a regional host that a launch named.
type ModelHost struct {
	// Provider says whose key goes there.
	Provider string `json:"provider"`
	URL      string `json:"url"`
}

// The clouds.
const (
	AWS    = "aws"
	Google = "google"
)

// A CloudLogin names a login of the user's, which is found as the cloud's own SDK finds it.
type CloudLogin struct {
	Cloud   string `json:"cloud"`
	Profile string `json:"profile,omitzero"` // of AWS
	// KeyID is AWS's access key ID. In a RunSpec it says that the user gave the run those keys themselves.
	KeyID string `json:"key_id,omitzero"`
	// Projects, if any, are the only ones of Google's in which the login may be used.
	Projects []string `json:"projects,omitzero"`
}

// CloudKeys are what a login gives, for a time.
type CloudKeys struct {
	KeyID  string `json:"key_id,omitzero"`
	Secret string `json:"secret,omitzero"`
	// Token is AWS's session token, or Google's access token.
	Token   string    `json:"token,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Fixed says that nothing renews the keys, so a copy of them is as good.
	Fixed bool `json:"fixed,omitzero"`
	// Region is the AWS profile's, and QuotaProject the project that Google charges.
	Region       string `json:"region,omitzero"`
	QuotaProject string `json:"quota_project,omitzero"`
}

// RegionVariable holds, among a run's stand-ins, the region that its AWS keys are for. The
// launcher makes it the default.
const RegionVariable = "AGENTCTL_AWS_REGION"

// AWSHosts stands for all of AWS's hosts, among those of a key.
const AWSHosts = "amazonaws.com"

// StandInPrefix starts every stand-in.
const StandInPrefix = "agentctl-standin-"
