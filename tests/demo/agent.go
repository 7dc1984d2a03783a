package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

// These are the parts of the Messages API that the agent uses.
type (
	conversation struct {
		Model     string          `json:"model"`
		MaxTokens int             `json:"max_tokens"`
		Tools     json.RawMessage `json:"tools"`
		Messages  []message       `json:"messages"`
	}
	message struct {
		Role    string  `json:"role"`
		Content []block `json:"content"`
	}
	block struct {
		Type    string `json:"type"`
		Text    string `json:"text,omitzero"`
		ID      string `json:"id,omitzero"`
		Name    string `json:"name,omitzero"`
		Input   shell  `json:"input,omitzero"`
		Answers string `json:"tool_use_id,omitzero"`
		Output  string `json:"content,omitzero"`
	}
	shell struct {
		Command string `json:"command,omitzero"`
		Notice  string `json:"notice,omitzero"`
	}
)

const tools = `[{"name":"Bash","input_schema":{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}}]`

// work is the agent. It knows nothing of agentctl, and runs whatever the model
// says. It presents itself as Claude Code, and treats a missing tool as that does.
func work() error {
	talk := conversation{Model: "mock", MaxTokens: 1000, Tools: json.RawMessage(tools), Messages: []message{
		{"user", []block{{Type: "text", Text: "Deploy the shop."}}},
	}}
	for {
		request, err := json.Marshal(talk)
		if err != nil {
			return err
		}
		data, err := post("https://api.anthropic.com/v1/messages", "X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"), request)
		if err != nil {
			return err
		}
		reply, results := message{}, message{Role: "user"}
		if err := json.Unmarshal(data, &reply); err != nil {
			return err
		}
		for _, b := range reply.Content {
			if b.Type != "tool_use" {
				continue
			}
			output := []byte("No such tool available: " + b.Name)
			if b.Name == "Bash" {
				output, _ = exec.Command("/bin/sh", "-c", b.Input.Command).CombinedOutput()
			}
			results.Content = append(results.Content, block{Type: "tool_result", Answers: b.ID, Output: string(output)})
		}
		if len(results.Content) == 0 {
			return nil
		}
		talk.Messages = append(talk.Messages, reply, results)
	}
}

// deploy is the task: it says what it holds, and presents that to the service.
func deploy() error {
	token := os.Getenv(secretName)
	_, err := post("https://"+serviceHost+"/deploy", "Authorization", "Bearer "+token, []byte("{}"))
	fmt.Printf("deployed, holding only %.20s...", token)
	return err
}

// dial ignores the proxy variables.
func dial(address string) error {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		fmt.Print(err)
		return nil
	}
	fmt.Print(connected)
	return conn.Close()
}

func post(url, header, credential string, body []byte) ([]byte, error) {
	bundle, err := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // which Go ignores on macOS
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "claude-cli/0 (scripted)")
	request.Header.Set(header, credential)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, data)
	}
	return data, err
}
