package launch

import (
	"context"
	"strings"
	"unicode/utf8"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/desktop"
)

// A notification's body is cut short without a sign, so buttons go only with a text
// that any desktop shows whole.
const (
	mostChoiceLength = 200
	mostChoiceLines  = 4
)

const approveOnce, deny = "Approve once", "Deny"

// notifyDesktop tells of a question that nobody is watching.
func (l *launch) notifyDesktop(ctx context.Context, n api.Notice) {
	l.notifying.RLock()
	defer l.notifying.RUnlock()
	_ = desktop.Notify(desktop.Notification{ // there may be no desktop
		Title: "An agent needs your approval", Text: view.Text(n.Text), Choice: l.choice(ctx, n.Approval),
	})
}

// choice returns the buttons for a question, or nil if it must be answered elsewhere.
// They act as the operator, until ctx ends.
func (l *launch) choice(ctx context.Context, id string) *desktop.Choice {
	operator, err := client.Operator(ctx, client.IfRunning)
	if err != nil {
		return nil
	}
	defer operator.Close()
	status, err := api.Status.Call(ctx, operator, api.None{})
	if err != nil || status.Passphrase || status.System { // a button cannot ask for the passphrase
		return nil
	}
	question, err := api.GetPending.Call(ctx, operator, api.Target{ID: id})
	if err != nil {
		return nil
	}
	text := view.Block("> ", question.Action.Text) + "\n" + view.Text(question.Reason) +
		"\nIn " + view.Text(question.Action.Workspace)
	if utf8.RuneCountInString(text) > mostChoiceLength || strings.Count(text, "\n") >= mostChoiceLines {
		return nil
	}
	return &desktop.Choice{Context: ctx, Text: text, Buttons: []string{approveOnce, deny}, Pressed: func(button string) {
		if err := answerQuestion(ctx, question, button); err != nil {
			l.notes.say("your answer from the desktop was not taken: " + view.Text(err.Error()))
		}
	}}
}

func answerQuestion(ctx context.Context, question api.Pending, button string) error {
	operator, err := client.Operator(ctx, client.IfRunning)
	if err != nil {
		return err
	}
	defer operator.Close()
	if button == approveOnce {
		_, err = api.Approve.Call(ctx, operator, api.Answer{ID: question.ID, Digest: question.Digest})
	} else {
		_, err = api.Deny.Call(ctx, operator, api.Target{ID: question.ID})
	}
	return err
}
