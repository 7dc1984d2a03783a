//go:build clients && linux

package clients

import (
	"encoding/json"
	"fmt"
	"html"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentctl/tests/support/rig"
)

// appHost plays the host's side of MCP Apps, presses Approve, and prints what the
// App showed and which tool it called.
const appHost = `<!doctype html><meta charset="utf-8"><iframe></iframe><output></output><script>
const frame = document.querySelector("iframe"), send = message => frame.contentWindow.postMessage({jsonrpc: "2.0", ...message}, "*");
onmessage = ({data}) => {
  const page = frame.contentDocument;
  if (data.method === "ui/initialize") send({id: data.id, result: {}});
  if (data.method === "ui/notifications/initialized") {
    send({method: "ui/notifications/tool-result", params: %s});
    send({id: "ready", method: "ping"});
  }
  if (data.id === "ready") page.getElementById("approve").click();
  if (data.method === "tools/call") {
    document.querySelector("output").textContent = JSON.stringify({call: data.params, shown: page.body.innerText, images: page.images.length});
  }
};
frame.srcdoc = %s;
</script>`

func TestTheReviewAppApprovesInChromium(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip(err)
	}
	const markup = "</pre><img src=x>"
	h, ctx := rig.New(t), t.Context()
	wrapper := h.Command("agentctl", "mcp", "wrap", "--", "head", "-n1")
	in, err := wrapper.StdinPipe()
	rig.Must(t, err)
	h.Watch()
	forwarded := h.Start(wrapper)
	fmt.Fprintln(in, callTool("launch", `{"note":"`+markup+`"}`))

	capabilities := new(mcp.ClientCapabilities)
	capabilities.AddExtension("io.modelcontextprotocol/ui", map[string]any{"mimeTypes": []string{"text/html;profile=mcp-app"}})
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, &mcp.ClientOptions{Capabilities: capabilities}).
		Connect(ctx, &mcp.CommandTransport{Command: h.Command("agentctl", "mcp", "serve")}, nil)
	rig.Must(t, err)
	defer session.Close()
	call := func(params mcp.CallToolParams) []byte {
		result, err := session.CallTool(ctx, &params)
		rig.Must(t, err)
		data, _ := json.Marshal(result)
		return data
	}
	h.OK("mcp", "enroll", string(regexp.MustCompile(`enroll ([\w-]+)`).FindSubmatch(call(mcp.CallToolParams{Name: "enroll_harness"}))[1]))
	review := call(mcp.CallToolParams{Name: "review_approval", Arguments: map[string]string{"id": h.Pending().ID}})
	app, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "ui://agentctl/review.html"})
	rig.Must(t, err)
	page, _ := json.Marshal(app.Contents[0].Text)
	h.Write("host.html", fmt.Sprintf(appHost, review, page))

	dom := h.Start(h.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--virtual-time-budget=5000",
		"--user-data-dir="+h.Base+"/chromium", "--dump-dom", "file://"+h.Workspace+"/host.html"))()
	_, output, _ := strings.Cut(dom.Stdout, "<output>")
	output, _, _ = strings.Cut(output, "</output>")
	var seen struct {
		Call   mcp.CallToolParams
		Shown  string
		Images int
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(output)), &seen); err != nil || !strings.Contains(seen.Shown, markup) || seen.Images > 0 {
		t.Fatalf("%v: the App gave %q", err, output)
	}
	if answer := call(seen.Call); !strings.Contains(string(answer), "approved") || !strings.Contains(forwarded().Stdout, markup) {
		t.Errorf("the App's call got %s", answer)
	}
}
