// Command keep holds the shared cluster up until it is interrupted, so that runs of `go test` need not each make it.
package main

import (
	"time"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

func main() {
	lab.Keep()
	machines.Run(func(t lab.T) {
		began := time.Now()
		machines.Shared(t)
		t.Logf("The shared cluster came up in %.0f s. Tests in this checkout use it until you press Ctrl-C.", time.Since(began).Seconds())
		select {}
	})
}
