package audit

import "time"

const (
	// headLag is the longest that a live writer is given to sign a head for a record.
	headLag  = time.Second
	headPoll = 5 * time.Millisecond
)

// awaitHead moves the chain on until its head covers the records that it has
// now. A head follows its records by a moment, and without this an export made
// just after a run would lack the end of that run.
func (c *Chain) awaitHead() {
	last := c.last()
	if last == nil {
		return
	}
	for deadline := time.Now().Add(min(headLag,
		headLag-time.Since(last.Time))); time.Now().Before(deadline); time.Sleep(headPoll) {
		index, err := c.store.Index()
		head, headErr := ParseHead(index.Head)
		if err != nil || headErr != nil || (head.Closed && head.Seq < last.Seq) {
			return
		}
		if head.Seq >= last.Seq {
			c.Index = index
			return
		}
	}
}

// last returns a store's last record, or nil if that cannot be read.
func (c *Chain) last() *Record {
	if c.store == nil {
		return nil
	}
	for line, err := range c.Backward() {
		if err != nil || !line.Torn {
			record, _ := Decode(line.Text)
			return record
		}
	}
	return nil
}
