package egress

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func TestBatchedWritesAllArriveInOrderWhateverComesLast(t *testing.T) {
	sizes := rapid.SampledFrom([]int{1, fullRecord - 1, fullRecord, fullRecord + 22, 2 * fullRecord, 2*fullRecord + 1, 2 * batchSize})
	rapid.Check(t, func(t *rapid.T) {
		near, far := net.Pipe()
		defer near.Close()
		var writes [][]byte
		for _, size := range rapid.SliceOfN(sizes, 1, 10).Draw(t, "sizes") {
			writes = append(writes, bytes.Repeat([]byte(rand.Text()), size)[:size])
		}
		go func() {
			conn := &batchConn{Conn: near}
			for _, p := range writes {
				_, _ = conn.Write(p)
			}
		}()
		want := bytes.Join(writes, nil)
		got := make([]byte, len(want))
		_ = far.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadFull(far, got); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the bytes differ (%v)", err)
		}
	})
}
