package rpc

import (
	"context"
	"net"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestAPanicInAHandlerCostsOneCall(t *testing.T) {
	near, far := net.Pipe()
	go New(t.Context(), far, Options{Fallback: func(_ context.Context, req *Request) (jsontext.Value, error) {
		if req.Method == "faulty" {
			panic("in a parser")
		}
		return jsontext.Value("1"), nil
	}}).Serve()
	client := New(t.Context(), near, Options{})
	go client.Serve()
	if _, err := client.Call(t.Context(), "faulty", jsontext.Value("{}"), nil); err == nil {
		t.Error("the call that panicked succeeded, want an error")
	}
	if _, err := client.Call(t.Context(), "sound", jsontext.Value("{}"), nil); err != nil {
		t.Errorf("the next call gave %v, want an answer", err)
	}
}
