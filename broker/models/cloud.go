package models

import (
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// LocalAlias stands for the loopback in the base URL of a run that shares the
// machine's network. Clients send a request for it through their proxy.
const LocalAlias = "local-model.internal"

// IsLocal reports whether a base URL is plain HTTP to this machine.
func IsLocal(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (u.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified())
}

// Aliased returns a base URL with LocalAlias in place of the loopback.
func Aliased(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil || !IsLocal(u) {
		return baseURL
	}
	u.Host = strings.TrimSuffix(LocalAlias+":"+u.Port(), ":")
	return u.String()
}

// The variables with which a user chooses a cloud, and the place and login there.
var (
	AWSRegions = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME", "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"}

	GoogleLocations = []string{
		"CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION", "GOOGLE_VERTEX_LOCATION", "VERTEXAI_LOCATION", "VERTEX_LOCATION",
	}
	GoogleProjects = []string{
		"ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "GOOGLE_VERTEX_PROJECT", "VERTEXAI_PROJECT",
	}
	// UseVertex switches Google's own SDKs to it.
	UseVertex = "GOOGLE_GENAI_USE_VERTEXAI"
	// ModelRegionPrefix starts the variables that give one model a location of its own.
	ModelRegionPrefix = "VERTEX_REGION_"

	logins = []string{
		"AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONFIG_FILE",
		"AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", UseVertex,
	}
)

// IsVariable reports whether a variable says where a model is, or how to log in there.
func IsVariable(name string) bool {
	return slices.Contains(variables(), name) || strings.HasPrefix(name, ModelRegionPrefix)
}

var variables = sync.OnceValue(func() []string {
	known := slices.Concat(AWSRegions, GoogleLocations, GoogleProjects, logins)
	for _, p := range providers {
		known = append(append(known, p.Keys...), p.BaseURLs...)
		for _, resource := range p.Resources {
			known = append(known, resource[0])
		}
	}
	return known
})

// BedrockURLs are Bedrock's hosts in a region: for models, for their list, and for other makers' APIs.
func BedrockURLs(region string) []string {
	return []string{
		"https://bedrock-runtime." + region + ".amazonaws.com", "https://bedrock." + region + ".amazonaws.com",
		"https://bedrock-mantle." + region + ".api.aws",
	}
}

// VertexURL is Vertex's host for a location.
func VertexURL(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

var cloudHosts = []string{
	"bedrock-runtime.??-*.amazonaws.com", "bedrock.??-*.amazonaws.com", "bedrock-mantle.??-*.api.aws",
	"*aiplatform.googleapis.com", "aiplatform.??.rep.googleapis.com", "*.openai.azure.com", "*.services.ai.azure.com",
}

// IsCloudHost reports whether host is a cloud's own, for a region or a customer. It is
// a model host only for a run whose launch named it.
func IsCloudHost(host string) bool {
	return slices.ContainsFunc(cloudHosts, func(pattern string) bool {
		matched, _ := path.Match(pattern, host)
		return matched
	})
}

// A cloud's host does much else, such as running a container or writing to a bucket. These are its calls to models.
var (
	modelCall = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(/model/.+/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)` +
			`|/(models|endpoints)/[^/]+:(generateContent|streamGenerateContent|rawPredict|streamRawPredict|countTokens|` +
			`computeTokens|embedContent|predict)` +
			`|/(chat/completions|responses|v1/messages|v1/messages/count_tokens|cachedContents|interactions))$`)
	})
	modelList = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^/(inference-profiles|foundation-models)(/|$)|/(v1|publishers/[^/]+)/models(/[^/]+)?$`)
	})
)

// IsModelCall reports whether a request to Bedrock or Vertex asks a model, or asks which there are.
func IsModelCall(method, unescapedPath string) bool {
	switch {
	case strings.Contains(unescapedPath, ".."), strings.ContainsAny(unescapedPath, `;\?#%`):
		return false // servers differ on where it leads
	case method == "GET": // spelled out, since agent-hook must not link net/http
		return modelList().MatchString(unescapedPath)
	}
	return method == "POST" && modelCall().MatchString(unescapedPath)
}
