package gateway

import (
	"bytes"
	"io"
	"net/http"

	"agentctl/broker/internal/provider"
	"agentctl/broker/rawjson"
)

// maxServedSettings is as much of an organisation's settings as is looked at.
const maxServedSettings = 1 << 20

// noticeServedSettings reports that Claude Code was sent settings by its server,
// since any at all displace the managed-settings file. The reply passes unchanged.
func (x *exchange) noticeServedSettings(resp *http.Response) error {
	if x.vendor != provider.Anthropic || x.req.URL.Path != "/api/claude_code/settings" ||
		resp.StatusCode != http.StatusOK {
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
