package gateway

import (
	"bytes"
	"io"
	"net/http"
	"slices"

	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
)

// maxServedSettings is as much of an organisation's settings as is looked at.
const maxServedSettings = 1 << 20

// noticeServedSettings reports that a harness was sent settings by its server,
// since any at all displace the managed-settings file. The reply passes unchanged.
func (x *exchange) noticeServedSettings(resp *http.Response) error {
	serves := func(h *harness.Harness) bool { return h.Managed != nil && h.Managed.Served == x.req.URL.Path }
	if x.vendor == "" || resp.StatusCode != http.StatusOK || !slices.ContainsFunc(harness.All(), serves) {
		return nil
	}
	tell := x.gateway.witness.ServedSettings
	if err := x.decodeReply(resp); err != nil {
		return tell(x.run)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxServedSettings))
	resp.Body = readCloser{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	if err != nil || len(body) == 0 {
		return err
	}
	root, err := rawjson.Parse(body)
	if err != nil { // too long to be empty
		return tell(x.run)
	}
	for range root.Get("settings").Members() {
		return tell(x.run)
	}
	return nil
}
