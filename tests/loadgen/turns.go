package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// turnsCommand is a harness whose only tool writes files: it asks the model, does what the
// call that comes back says, and reports the result in its next request.
func turnsCommand(fs *flag.FlagSet, args []string) error {
	turns := fs.Int("n", 1, "how many turns to take")
	c, err := newClient(fs, args)
	if err != nil {
		return err
	}
	messages := `{"role": "user", "content": "go on"}`
	for range *turns {
		call, err := c.nextCall(messages)
		if err != nil {
			return err
		}
		if err := os.WriteFile(call.Input.Path, []byte(call.Input.Content), 0o644); err != nil {
			return err
		}
		input, _ := json.Marshal(call.Input) // two strings
		messages += fmt.Sprintf(`,
			{"role": "assistant", "content": [{"type": "tool_use", "id": %q, "name": "Write", "input": %s}]},
			{"role": "user", "content": [{"type": "tool_result", "tool_use_id": %[1]q, "content": "written"}]}`, call.ID, input)
	}
	return nil
}

type writeCall struct {
	ID    string
	Input struct {
		Path    string `json:"file_path"`
		Content string `json:"content"`
	}
}

func (c *client) nextCall(messages string) (writeCall, error) {
	body := strings.NewReader(`{"model": "mock", "max_tokens": 9000, "messages": [` + messages + `]}`)
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, c.origin+"/v1/messages", body)
	if err != nil {
		return writeCall{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.h1.Do(req)
	if err != nil {
		return writeCall{}, err
	}
	defer resp.Body.Close()
	var reply struct{ Content []writeCall }
	err = json.NewDecoder(resp.Body).Decode(&reply)
	for _, block := range reply.Content {
		if block.ID != "" {
			return block, err
		}
	}
	return writeCall{}, errors.Join(fmt.Errorf("the reply, with status %d, holds no call", resp.StatusCode), err)
}
