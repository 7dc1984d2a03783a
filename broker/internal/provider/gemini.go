package provider

// geminiDialect follows Gemini's generateContent, where each call comes whole.
type geminiDialect struct {
	*Gate
	wholeCalls
}

func (d geminiDialect) read(e *event) bool {
	var m, wrapped [3]value
	d.pick(e.data, m[:], "candidates", "usageMetadata", "response")
	d.pick(m[2], wrapped[:], "candidates", "usageMetadata") // Code Assist's envelope
	for _, chunk := range [...][3]value{m, wrapped} {
		for candidate := range d.list(chunk[0]).Elements() {
			for part := range d.list(d.get(d.get(candidate, "content"), "parts")).Elements() {
				if call := d.either(part, "functionCall", "function_call"); filled(call) {
					d.gate(e, part, call)
				}
			}
		}
		d.count(chunk[1], &geminiTariff)
	}
	return present(m[0]) || present(wrapped[0])
}

// gate leaves the part's thought signature where it is.
func (d geminiDialect) gate(e *event, part, call value) {
	if filled(d.either(call, "partialArgs", "partial_args")) || isTrue(d.either(call, "willContinue", "will_continue")) {
		d.fail("a tool call comes in pieces, which this format cannot gate")
	}
	r := d.judge(Call{d.text(d.get(call, "id")), d.text(d.get(call, "name")), argumentsOf(d.get(call, "args"))})
	switch {
	case r.notice != "":
		e.remove(call)
		e.set(part, "text", quote(r.notice))
	case r.changed:
		e.set(call, "name", quote(r.Tool))
		e.set(call, "args", string(r.Input))
	}
}
