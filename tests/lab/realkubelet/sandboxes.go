package realkubelet

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (r *standIn) RunPodSandbox(_ context.Context, request *cri.RunPodSandboxRequest) (*cri.RunPodSandboxResponse, error) {
	if r.options.SandboxImageMissing {
		return nil, fmt.Errorf("failed to get sandbox image %[1]q: failed to pull image %[1]q: %s", sandboxImage, pullFailure(sandboxImage))
	}
	config := request.GetConfig()
	sandbox := &cri.PodSandboxStatus{
		Id: newID(), Metadata: config.GetMetadata(), State: cri.PodSandboxState_SANDBOX_READY, CreatedAt: now(),
		Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		// Every pod has the host's address, so a test can answer its probes with Host.Listen.
		Network: &cri.PodSandboxNetworkStatus{Ip: r.host.Address.String()},
		Linux: &cri.LinuxPodSandboxStatus{
			Namespaces: &cri.Namespace{Options: config.GetLinux().GetSecurityContext().GetNamespaceOptions()},
		},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxes[sandbox.Id] = sandbox
	return &cri.RunPodSandboxResponse{PodSandboxId: sandbox.Id}, nil
}

func (r *standIn) StopPodSandbox(_ context.Context, request *cri.StopPodSandboxRequest) (*cri.StopPodSandboxResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sandbox := r.sandboxes[request.GetPodSandboxId()]; sandbox != nil {
		sandbox = proto.CloneOf(sandbox)
		sandbox.State = cri.PodSandboxState_SANDBOX_NOTREADY
		r.sandboxes[sandbox.Id] = sandbox
	}
	return &cri.StopPodSandboxResponse{}, nil
}

func (r *standIn) RemovePodSandbox(_ context.Context, request *cri.RemovePodSandboxRequest) (*cri.RemovePodSandboxResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sandboxes, request.GetPodSandboxId())
	return &cri.RemovePodSandboxResponse{}, nil
}

func (r *standIn) PodSandboxStatus(_ context.Context, request *cri.PodSandboxStatusRequest) (*cri.PodSandboxStatusResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sandbox := r.sandboxes[request.GetPodSandboxId()]
	if sandbox == nil {
		return nil, status.Error(codes.NotFound, "no such sandbox")
	}
	return &cri.PodSandboxStatusResponse{Status: sandbox}, nil
}

func (r *standIn) ListPodSandbox(_ context.Context, request *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	filter, response := request.GetFilter(), &cri.ListPodSandboxResponse{}
	for id, s := range r.sandboxes {
		inState := filter.GetState() == nil || filter.GetState().GetState() == s.State
		if inState && matches(filter.GetId(), id) && hasLabels(s.Labels, filter.GetLabelSelector()) {
			response.Items = append(response.Items, &cri.PodSandbox{
				Id: id, Metadata: s.Metadata, State: s.State, CreatedAt: s.CreatedAt, Labels: s.Labels, Annotations: s.Annotations,
			})
		}
	}
	return response, nil
}
