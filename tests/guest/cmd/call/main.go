// Command call makes one call on a broker's socket, without agentctl's own
// checks, so that the guest can show that the broker makes them too.
//
//	call SOCKET METHOD
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"agentctl/broker/client"
)

func main() {
	conn, err := client.Dial(context.Background(), os.Args[1], "")
	if err != nil {
		log.Fatal(err)
	}
	result, err := conn.Call(context.Background(), os.Args[2], []byte("{}"), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
}
