package realkubelet

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodejoin/tests/lab"
)

const runtimeSocket = "/run/lab-runtime.sock"

// standIn is a container runtime that keeps its sandboxes and containers in memory. A stored status is replaced and
// never changed, since gRPC encodes an answer after the lock is released.
type standIn struct {
	cri.UnimplementedRuntimeServiceServer
	host    *lab.Host
	options Options

	mu         sync.Mutex
	sandboxes  map[string]*cri.PodSandboxStatus
	containers map[string]container
	healed     map[string]bool
}

func serveRuntime(t lab.T, host *lab.Host, options Options) *standIn {
	t.Helper()
	var listener *net.UnixListener
	if err := host.Do(func() (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: runtimeSocket})
		return err
	}); err != nil {
		t.Fatalf("realkubelet: starting the runtime (a host takes one kubelet): %v", err)
	}
	// Close runs outside the host, where the path means something else.
	listener.SetUnlinkOnClose(false)
	return serveOn(t, listener, host, options)
}

// ServeRuntime serves the runtime at a socket's path, for a kubelet that is on no [lab.Host]. It must be given no pods.
func ServeRuntime(t lab.T, socket string) {
	t.Helper()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatalf("realkubelet: starting the runtime: %v", err)
	}
	serveOn(t, listener, nil, Options{})
}

func serveOn(t lab.T, listener net.Listener, host *lab.Host, options Options) *standIn {
	r := &standIn{
		host: host, options: options,
		sandboxes: map[string]*cri.PodSandboxStatus{}, containers: map[string]container{}, healed: map[string]bool{},
	}
	server := grpc.NewServer()
	// The generations of the interface agree on the wire for the calls that a kubelet makes.
	for _, generation := range []string{"runtime.v1.", "runtime."} {
		register := func(service grpc.ServiceDesc, implementation any) {
			service.ServiceName = generation + strings.TrimPrefix(service.ServiceName, "runtime.v1.")
			server.RegisterService(&service, implementation)
		}
		register(cri.RuntimeService_ServiceDesc, r)
		register(cri.ImageService_ServiceDesc, imageService{})
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

func (r *standIn) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{Version: "0.1.0", RuntimeName: "lab", RuntimeVersion: "1.0.0", RuntimeApiVersion: "1.0.0"}, nil
}

func (r *standIn) Status(context.Context, *cri.StatusRequest) (*cri.StatusResponse, error) {
	return &cri.StatusResponse{Status: &cri.RuntimeStatus{Conditions: []*cri.RuntimeCondition{
		{Type: cri.RuntimeReady, Status: true}, {Type: cri.NetworkReady, Status: true},
	}}}, nil
}

func (r *standIn) UpdateRuntimeConfig(context.Context, *cri.UpdateRuntimeConfigRequest) (*cri.UpdateRuntimeConfigResponse, error) {
	return &cri.UpdateRuntimeConfigResponse{}, nil
}

func (r *standIn) ListContainerStats(context.Context, *cri.ListContainerStatsRequest) (*cri.ListContainerStatsResponse, error) {
	return &cri.ListContainerStatsResponse{}, nil
}

func (r *standIn) ListPodSandboxStats(context.Context, *cri.ListPodSandboxStatsRequest) (*cri.ListPodSandboxStatsResponse, error) {
	return &cri.ListPodSandboxStatsResponse{}, nil
}

func now() int64 { return time.Now().UnixNano() }

func newID() string { return fmt.Sprintf("%.32x", rand.Text()+rand.Text()) }

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if labels[key] != value {
			return false
		}
	}
	return true
}

func matches(filter, id string) bool { return filter == "" || filter == id }
