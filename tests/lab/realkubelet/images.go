package realkubelet

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// An image's name says what its containers do. Any other name is healthy too.
const (
	Healthy  = "registry.example.com/lab/healthy:1"
	Crashing = "registry.example.com/lab/crashing:1" // exits with status 1, until Kubelet.Heal
	Missing  = "registry.example.com/lab/missing:1"  // is not on the host, and cannot be pulled

	sandboxImage = "registry.example.com/lab/pause:3.10"
)

// Failing returns an image whose container exits with status 1 so many times, and then keeps running.
func Failing(times int) string { return fmt.Sprintf("registry.example.com/lab/failing-%d:1", times) }

// StaticPod returns the manifest of a pod in kube-system, with one container of the same name.
func StaticPod(name, image string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: %[1]s
  namespace: kube-system
spec:
  hostNetwork: true
  containers:
  - name: %[1]s
    image: %[2]s
`, name, image)
}

var failingImage = regexp.MustCompile(`/lab/failing-(\d+):`)

func failuresOf(image string) int {
	if strings.Contains(image, "/lab/crashing:") {
		return math.MaxInt
	}
	if match := failingImage.FindStringSubmatch(image); match != nil {
		times, _ := strconv.Atoi(match[1])
		return times
	}
	return 0
}

func isMissing(image string) bool { return strings.Contains(image, "/lab/missing:") }

func pullFailure(image string) string {
	return fmt.Sprintf("failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found", image)
}

// imageService uses an image's name as its ID, which is how the name reaches CreateContainer.
type imageService struct {
	cri.UnimplementedImageServiceServer
}

func (imageService) ImageStatus(_ context.Context, request *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	name := request.GetImage().GetImage()
	if isMissing(name) {
		return &cri.ImageStatusResponse{}, nil
	}
	return &cri.ImageStatusResponse{Image: &cri.Image{Id: name, RepoTags: []string{name}, Size: 1}}, nil
}

func (imageService) PullImage(_ context.Context, request *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	name := request.GetImage().GetImage()
	if isMissing(name) {
		return nil, status.Error(codes.NotFound, pullFailure(name))
	}
	return &cri.PullImageResponse{ImageRef: name}, nil
}

func (imageService) ListImages(context.Context, *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return &cri.ListImagesResponse{}, nil
}

func (imageService) ImageFsInfo(context.Context, *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	usage := []*cri.FilesystemUsage{{
		Timestamp: now(), FsId: &cri.FilesystemIdentifier{Mountpoint: "/var"},
		UsedBytes: &cri.UInt64Value{}, InodesUsed: &cri.UInt64Value{},
	}}
	return &cri.ImageFsInfoResponse{ImageFilesystems: usage, ContainerFilesystems: usage}, nil
}
