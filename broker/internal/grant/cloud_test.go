package grant

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentctl/broker/api"
)

func TestCloudKeysAreAskedForAgainBeforeTheyLapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked, fault := 0, errors.New("log in")
		login := cloudLogin{fetch: func(context.Context, api.CloudLogin) (api.CloudKeys, error) {
			asked++
			return api.CloudKeys{Token: "t", Expires: time.Now().Add(renewBefore + time.Minute)}, fault
		}}
		after := func(wait time.Duration, wantAsked int, wantErr bool) {
			t.Helper()
			time.Sleep(wait)
			if _, err := login.current(t.Context()); asked != wantAsked || (err != nil) != wantErr {
				t.Errorf("got %d requests and %v, want %d, and an error: %v", asked, err, wantAsked, wantErr)
			}
		}
		after(0, 1, true)
		fault = nil
		after(time.Second, 1, true)
		after(retryAfter, 2, false)
		after(time.Minute-time.Second, 2, false)
		after(2*time.Second, 3, false)
	})
}
