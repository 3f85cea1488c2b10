package wait

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/nodename"
	"nodejoin/internal/textfile"
)

// usualManifestDirs are OpenShift 3's and kubeadm's.
var usualManifestDirs = []string{"/etc/origin/node/pods", "/etc/kubernetes/manifests"}

// manifest is a static pod's file.
type manifest struct {
	kube.Pod
	path     string
	modified time.Time
	// err says why the file is no pod.
	err error
}

func (m manifest) namespace() string { return cmp.Or(m.Metadata.Namespace, "default") }

// mirrorName is the pod's name on a node. A file that is no pod goes by its own name.
func (m manifest) mirrorName(node string) string {
	if m.err != nil {
		return path.Base(m.path)
	}
	return m.Metadata.Name + "-" + strings.ToLower(node)
}

func (m manifest) isEtcd() bool { return strings.Contains(m.Metadata.Name, "etcd") }

func (m manifest) isAPI() bool {
	return slices.Contains([]string{"api", "apiserver"}, m.Metadata.Name[strings.LastIndexByte(m.Metadata.Name, '-')+1:])
}

// apiPort is 0 if the manifest does not show it.
func (m manifest) apiPort() int {
	for _, c := range m.Spec.Containers {
		for _, word := range slices.Concat(c.Command, c.Args) {
			if text, found := strings.CutPrefix(word, "--secure-port="); found {
				port, _ := strconv.Atoi(text)
				return port
			}
		}
		if port, isNumber := c.LivenessProbe.HTTPGet.Port.(float64); isNumber {
			return int(port)
		}
	}
	return 0
}

// runs reports whether the mirror pod can be this manifest's. Admission may rewrite a mirror pod, so only an older one is doubted.
func (m manifest) runs(mirror kube.Pod) bool {
	return mirror.Metadata.CreationTimestamp.After(m.modified.Truncate(time.Second)) ||
		slices.EqualFunc(m.Spec.Containers, mirror.Spec.Containers, func(a, b kube.Container) bool {
			return a.Image == b.Image && slices.Equal(a.Command, b.Command) && slices.Equal(a.Args, b.Args)
		})
}

// manifestDirs lists where to look, best first.
func manifestDirs(given string, k kubelet.Facts) []string {
	if given != "" {
		return []string{given}
	}
	dirs := slices.Clone(usualManifestDirs)
	if setting, set := k.Flag("pod-manifest-path"); set {
		dirs = append([]string{setting.Value}, slices.DeleteFunc(dirs, func(dir string) bool { return dir == path.Clean(setting.Value) })...)
	}
	return dirs
}

// readManifests reads the first folder that has any. As a kubelet does, it takes every file but the hidden ones.
func readManifests(m host.Machine, dirs []string) ([]manifest, error) {
	for _, dir := range dirs {
		files := []string{dir}
		if info, err := os.Stat(m.Path(dir)); err != nil || info.IsDir() {
			entries, err := os.ReadDir(m.Path(dir))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("cannot list the static pod manifests (use become): %w", err)
			}
			files = nil
			for _, entry := range entries {
				if !strings.HasPrefix(entry.Name(), ".") {
					files = append(files, path.Join(dir, entry.Name()))
				}
			}
		}
		var manifests []manifest
		for _, file := range files {
			info, err := os.Stat(m.Path(file))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			text, err := m.ReadText(file)
			if errors.Is(err, fs.ErrPermission) {
				return nil, fmt.Errorf("cannot read a static pod manifest (use become): %w", err)
			}
			found := manifest{path: file, modified: info.ModTime(), err: err}
			if err == nil {
				found.Pod, found.err = parseManifest([]byte(text))
			}
			// An empty file is a package's placeholder, and a note beside the manifests was never meant as a pod.
			meant := slices.Contains([]string{".yaml", ".yml", ".json", ".manifest"}, strings.ToLower(path.Ext(file)))
			if found.err == nil || meant && info.Size() > 0 {
				manifests = append(manifests, found)
			}
		}
		if len(manifests) > 0 {
			return manifests, nil
		}
	}
	return nil, nil
}

func parseManifest(text []byte) (kube.Pod, error) {
	data, err := textfile.YAMLToJSON(text)
	// A kubelet takes the first of several documents and the last of a repeated key. Both are found only once the size has been checked.
	if errors.Is(err, textfile.ErrAmbiguous) {
		data, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		return kube.Pod{}, err
	}
	var file struct {
		kube.Pod
		Kind string `json:"kind"`
	}
	if !bytes.HasPrefix(data, []byte("{")) {
		return kube.Pod{}, errors.New("it does not hold a pod")
	}
	// A field of the wrong type is for the kubelet to judge: some versions take a number for a string.
	err = json.Unmarshal(data, &file)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !wrongType {
		return kube.Pod{}, err
	}
	switch {
	case file.Kind != "Pod":
		return kube.Pod{}, fmt.Errorf("its kind is %.40q, not \"Pod\"", file.Kind)
	case file.Metadata.Name == "":
		return kube.Pod{}, errors.New("it has no metadata.name")
	// The kubelet judges the name once it has added the node's.
	case !nodename.Valid(file.Metadata.Name + "-n"):
		return kube.Pod{}, fmt.Errorf("no pod can be called %.80q: a name has lower-case letters, digits, dots and hyphens", file.Metadata.Name)
	}
	return file.Pod, nil
}

// owns reports whether the log can be this manifest's pod's, under any node name.
func (m manifest) owns(log host.ContainerLog) bool {
	return m.err == nil && log.Namespace == m.namespace() && strings.HasPrefix(log.Pod, m.Metadata.Name+"-")
}

func (m manifest) imageOf(container string) string {
	for _, c := range slices.Concat(m.Spec.InitContainers, m.Spec.Containers) {
		if c.Name == container {
			return c.Image
		}
	}
	return "for " + container
}
