package realkubelet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

type container struct {
	sandbox string
	*cri.ContainerStatus
}

var errNoContainer = status.Error(codes.NotFound, "no such container")

func (r *standIn) heal(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.healed[name] = true
}

func (r *standIn) CreateContainer(_ context.Context, request *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	config := request.GetConfig()
	created := &cri.ContainerStatus{
		Id: newID(), Metadata: config.GetMetadata(), State: cri.ContainerState_CONTAINER_CREATED, CreatedAt: now(),
		Image: config.GetImage(), ImageRef: config.GetImage().GetImage(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		LogPath: filepath.Join(request.GetSandboxConfig().GetLogDirectory(), config.GetLogPath()),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.containers[created.Id] = container{request.GetPodSandboxId(), created}
	return &cri.CreateContainerResponse{ContainerId: created.Id}, nil
}

func (r *standIn) StartContainer(_ context.Context, request *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	return &cri.StartContainerResponse{}, r.change(request.GetContainerId(), func(c *cri.ContainerStatus) error {
		name := c.GetMetadata().GetName()
		c.State, c.StartedAt = cri.ContainerState_CONTAINER_RUNNING, now()
		output, given := r.options.Output[name]
		if int(c.GetMetadata().GetAttempt()) < failuresOf(c.ImageRef) && !r.healed[name] {
			c.State, c.FinishedAt, c.ExitCode, c.Reason = cri.ContainerState_CONTAINER_EXITED, now(), 1, "Error"
			if !given {
				output = "fatal: " + name + " cannot start"
			}
		}
		return r.writeLog(c.LogPath, output)
	})
}

// writeLog uses the format of containerd and CRI-O. The kubelet adds the link in /var/log/containers.
func (r *standIn) writeLog(path, output string) error {
	var log strings.Builder
	for line := range strings.Lines(output) {
		fmt.Fprintf(&log, "%s stderr F %s\n", time.Now().UTC().Format(time.RFC3339Nano), strings.TrimSuffix(line, "\n"))
	}
	return r.host.Do(func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(log.String()), 0o640)
	})
}

func (r *standIn) StopContainer(_ context.Context, request *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	return &cri.StopContainerResponse{}, r.change(request.GetContainerId(), func(c *cri.ContainerStatus) error {
		if c.State != cri.ContainerState_CONTAINER_EXITED {
			c.State, c.FinishedAt, c.Reason = cri.ContainerState_CONTAINER_EXITED, now(), "Completed"
		}
		return nil
	})
}

func (r *standIn) change(id string, edit func(*cri.ContainerStatus) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, exists := r.containers[id]
	if !exists {
		return errNoContainer
	}
	c.ContainerStatus = proto.CloneOf(c.ContainerStatus)
	r.containers[id] = c
	return edit(c.ContainerStatus)
}

func (r *standIn) RemoveContainer(_ context.Context, request *cri.RemoveContainerRequest) (*cri.RemoveContainerResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.containers, request.GetContainerId())
	return &cri.RemoveContainerResponse{}, nil
}

func (r *standIn) ContainerStatus(_ context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, exists := r.containers[request.GetContainerId()]
	if !exists {
		return nil, errNoContainer
	}
	return &cri.ContainerStatusResponse{Status: c.ContainerStatus}, nil
}

func (r *standIn) ListContainers(_ context.Context, request *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	filter, response := request.GetFilter(), &cri.ListContainersResponse{}
	for id, c := range r.containers {
		inState := filter.GetState() == nil || filter.GetState().GetState() == c.State
		if inState && matches(filter.GetId(), id) && matches(filter.GetPodSandboxId(), c.sandbox) && hasLabels(c.Labels, filter.GetLabelSelector()) {
			response.Containers = append(response.Containers, &cri.Container{
				Id: id, PodSandboxId: c.sandbox, Metadata: c.Metadata, Image: c.Image, ImageRef: c.ImageRef,
				State: c.State, CreatedAt: c.CreatedAt, Labels: c.Labels, Annotations: c.Annotations,
			})
		}
	}
	return response, nil
}
