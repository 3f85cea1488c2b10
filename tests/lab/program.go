package lab

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// T is the part of testing.TB that the lab needs. Programs get one from [Run].
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// patience bounds every wait in the lab. It is there to stop a hang, so it allows for a badly overloaded machine.
const patience = 3 * time.Minute

// Run is [Main] for a program: it calls body inside the lab, and exits. Fatalf ends the program with status 1.
func Run(body func(T)) {
	enterSandbox()
	Scope(body)
	os.Exit(0)
}

// Scope lets a program end part of its lab early: what body starts is gone when Scope returns.
func Scope(body func(T)) {
	p := &program{}
	defer p.cleanUp()
	body(p)
}

type program struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (p *program) Helper() {}

func (p *program) Failed() bool { return p.failed.Load() }

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.failed.Store(true)
	p.cleanUp()
	os.Exit(1)
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) TempDir() string { return newDir(p, "tmp") }

func (p *program) cleanUp() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.cleanups = nil
	p.mu.Unlock()
	for i := len(cleanups) - 1; i >= 0; i-- {
		cleanups[i]()
	}
}

// Eventually waits until check returns nil, and fails with its last error if it never does.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("lab: waited %v for %s: %v", patience, what, err)
		}
		// A check that starts programs must leave the processor to what it waits for.
		time.Sleep(max(pause, min(8*time.Since(began), time.Second)))
	}
}

func must(t T, err error, doing string) {
	t.Helper()
	if err != nil {
		t.Fatalf("lab: %s: %v", doing, err)
	}
}

func hasFailed(t T) bool {
	test, ok := t.(interface{ Failed() bool })
	return ok && test.Failed()
}
