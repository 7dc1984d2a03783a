package otlp

import (
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
)

// These types are as much of OTLP's JSON encoding as logs need.
type (
	request struct {
		ResourceLogs [1]struct {
			Resource struct {
				Attributes []attribute `json:"attributes"`
			} `json:"resource"`
			ScopeLogs [1]struct {
				Scope struct {
					Name string `json:"name"`
				} `json:"scope"`
				LogRecords []logRecord `json:"logRecords"`
			} `json:"scopeLogs"`
		} `json:"resourceLogs"`
	}
	response struct {
		PartialSuccess struct {
			ErrorMessage string `json:"errorMessage"`
		} `json:"partialSuccess"`
	}
	logRecord struct {
		Time       int64       `json:"timeUnixNano,string"`
		Severity   int         `json:"severityNumber"`
		EventName  string      `json:"eventName"`
		Body       value       `json:"body"`
		Attributes []attribute `json:"attributes"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	value struct {
		String string `json:"stringValue,omitzero"`
		Int    string `json:"intValue,omitzero"`
		Bool   bool   `json:"boolValue,omitzero"`
	}
)

// OTLP's severity numbers.
const (
	severityInfo  = 9
	severityWarn  = 13
	severityError = 17
)

func newRequest(resource []attribute, batch []logRecord) *request {
	r := new(request)
	logs := &r.ResourceLogs[0]
	logs.Resource.Attributes = resource
	logs.ScopeLogs[0].Scope.Name, logs.ScopeLogs[0].LogRecords = "agentctl.audit", batch
	return r
}

func resource(key string, extra map[string]string) []attribute {
	all := map[string]string{"service.name": "agentctl", "service.version": api.Release}
	all["host.name"], _ = os.Hostname()
	if u, err := user.Current(); err == nil {
		all["user.name"] = u.Username
	}
	maps.Copy(all, extra)
	all["agentctl.key"] = key
	var attributes []attribute
	for _, name := range slices.Sorted(maps.Keys(all)) {
		attributes = append(attributes, attribute{name, value{String: all[name]}})
	}
	return set(attributes)
}

// recordLog has the signed line itself as its body, so that what a collector
// stored can be verified. The attributes repeat what people search by.
func recordLog(r *audit.Record, line []byte) logRecord {
	severity, tool := severityInfo, ""
	switch {
	case r.Damaged:
		severity = severityError
	case r.Decision == action.Deny || r.Event == audit.EventWarning || r.Event == audit.EventRecovery:
		severity = severityWarn
	}
	if r.Action != nil {
		tool = r.Action.Tool
	}
	return logRecord{r.Time.UnixNano(), severity, "agentctl.record", value{String: string(line)}, set([]attribute{
		{"agentctl.seq", number(r.Seq)},
		{"agentctl.event", value{String: string(r.Event)}},
		{"agentctl.run", value{String: r.Run}},
		{"agentctl.decision", value{String: string(r.Decision)}},
		{"agentctl.rule", value{String: r.Rule}},
		{"agentctl.host", value{String: r.Host}},
		{"agentctl.tool", value{String: tool}},
		{"agentctl.unmeasured", value{Bool: r.Unmeasured}},
		{"agentctl.not_enforced", value{Bool: r.NotEnforced}},
	})}
}

func headLog(h audit.Head) logRecord {
	return logRecord{
		h.Time.UnixNano(), severityInfo, "agentctl.head", value{String: string(h.Line)},
		[]attribute{{"agentctl.head", number(h.Seq)}},
	}
}

// withoutBody stands in for a record that a collector will not take.
func (l logRecord) withoutBody() logRecord {
	l.Attributes = []attribute{
		l.Attributes[0], {"agentctl.omitted_sha256", value{String: audit.Sum([]byte(l.Body.String)).String()}},
	}
	l.Body, l.Severity = value{String: "the collector refused this line, which is in the chain"}, severityWarn
	return l
}

func number(n uint64) value { return value{Int: strconv.FormatUint(n, 10)} }

// set drops the attributes that have no value.
func set(attributes []attribute) []attribute {
	return slices.DeleteFunc(attributes, func(a attribute) bool { return a.Value == value{} })
}
