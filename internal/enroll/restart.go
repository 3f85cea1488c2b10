package enroll

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/pki"
)

const (
	// startGrace is how long a unit's wrapper script may take to become the kubelet.
	startGrace = 15 * time.Second
	quoteWidth = 400
)

// Tests shorten these.
var (
	pollInterval = 500 * time.Millisecond
	// settleTime is how long a kubelet must last. One that cannot set up its control groups reports once, and then exits.
	settleTime = 3 * time.Second
)

// restart starts the kubelet on its new files. It waits only for one that worked, since only that can be put back.
func (in *install) restart(ctx context.Context, t transaction) (failure finding.Finding, changed bool) {
	node, unit := in.grant.Node, in.disk.kubelet.Unit()
	readLog := finding.Do("Read the kubelet's log").Run("journalctl", "--no-pager", "-n", "100", "-u", unit)
	in.Progress("restarting " + unit)
	err := in.systemctl(ctx, "restart")
	if err == nil && t.Working {
		err = in.awaitReturn(ctx, in.grant.Plan.Serving != "")
	}
	if err == nil {
		return finding.Finding{}, true
	}
	fatal := kubelet.ReadLog(ctx, in.Machine, kubelet.Gather(ctx, in.Machine), false).Fatal
	if !t.Working {
		failure = installFailed.Found(node, "The kubelet has its new certificates, but does not start: {error}.", err).Showing(fatal).FixedBy(readLog)
		return in.noting(failure, t.finish()), true
	}

	in.Progress(fmt.Sprintf("%s did not come back; putting its files back", unit))
	if undoErr := t.undo(); undoErr != nil {
		failure = installFailed.Found(node, "The kubelet did not come back ({error}), and not all of its files could be put back.", err).
			Showing(fatal).FixedBy(readLog, runAgain())
		return in.noting(failure, undoErr), true
	}
	again := in.systemctl(ctx, "restart")
	if again == nil {
		again = in.awaitReturn(ctx, false)
	}
	outcome := finding.Say("Its files are back as they were, and it works again")
	if again != nil {
		outcome = finding.Say("Its files are back as they were, and it still fails ({second_error}), so the cause was there before enroll", again)
	}
	failure = rolledBack.Found(node, "The kubelet did not come back after its restart: {error}. {outcome}.", err, outcome).
		Showing(fatal).FixedBy(readLog, finding.Do("Mend what it names"), runAgain())
	return in.noting(failure, t.finish()), false
}

func (in *install) systemctl(ctx context.Context, verb string) error {
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	// A kubelet that has been failing may have used up its unit's limit on starts.
	_, _ = in.Machine.Run(ctx, "systemctl", "reset-failed", in.disk.kubelet.Unit())
	return in.change(func() error {
		_, err := in.Machine.Run(ctx, "systemctl", verb, in.disk.kubelet.Unit())
		return err
	})
}

// awaitReturn waits until one kubelet process has lasted, has reported to the API and, if asked, serves the
// certificate in its folder. A Node that was Ready must be so again. It gives up at once if the process exits.
func (in *install) awaitReturn(ctx context.Context, serving bool) error {
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	// The old process is gone, so any later heartbeat is the new one's. A kubelet stamps them by this host's clock.
	began := time.Now()
	var pid int
	var seen time.Time
	for waiting := errors.New("it has not started"); ; {
		k := kubelet.Gather(ctx, in.Machine)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("after %s, %w", finding.Span(in.Timeout), waiting)
		case pid != 0 && k.PID != pid, pid == 0 && !k.Running() && time.Since(began) > startGrace:
			return errors.New("it exited")
		case pid == 0 && k.Running():
			pid, seen = k.PID, time.Now()
		}
		if pid != 0 {
			switch beat, ready := in.heartbeat(ctx); {
			case ctx.Err() != nil:
				continue
			case !beat.After(began):
				waiting = errors.New("it has not reported to the API")
			case in.grant.Ready && !ready:
				waiting = errors.New("its Node is not Ready")
			case serving && in.servedKey(ctx, k) != pki.First(in.disk.read(k.Certificates().Current(pki.Server))).KeyID:
				waiting = errors.New("it does not serve its new certificate")
			case time.Since(seen) >= settleTime:
				return nil
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// heartbeat returns when the kubelet last reported, in its Lease or its Node. It is zero if the API does not say.
func (in *install) heartbeat(ctx context.Context) (beat time.Time, ready bool) {
	get := func(path string, into any) {
		_ = in.ask(ctx, in.disk.kubelet, in.disk.kubelet.Value("kubeconfig"), "", path, into)
	}
	var node kube.Node
	var lease struct{ Spec struct{ RenewTime time.Time } }
	get(nodePath(in.grant.Node), &node)
	get("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"+url.PathEscape(in.grant.Node), &lease)
	if beat = node.Status.Conditions.Find("Ready").LastHeartbeat; lease.Spec.RenewTime.After(beat) {
		beat = lease.Spec.RenewTime
	}
	return beat, node.Ready() == "True"
}

// servedKey returns the id of the key that the kubelet's port shows, or "".
func (in *install) servedKey(ctx context.Context, k kubelet.Facts) (id string) {
	address := "127.0.0.1"
	if ip, err := netip.ParseAddr(cmp.Or(k.Value("address"), address)); err == nil && !ip.IsUnspecified() {
		address = ip.String()
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// Nothing is sent, and the key is compared with one that is known, so there is no chain to verify.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		id = pki.KeyID(state.PeerCertificates[0].PublicKey)
		return nil
	}}}
	if conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(k.Port()))); err == nil {
		_ = conn.Close()
	}
	return id
}
