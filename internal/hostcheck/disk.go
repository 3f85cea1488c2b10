package hostcheck

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/kubelet"
)

var noRoom = finding.Define(finding.Kind{
	ID: "host.disk", Severity: finding.Warning,
	Meaning: "The file system of the kubelet or of the images has less free space or fewer free inodes than the kubelet's default limits " +
		"for evicting pods: 10% and 15% of the space, and 5% of the inodes. It is an error when practically nothing is left.",
})

const (
	// Below these, a runtime cannot even start a container.
	leastBytes  = 32 << 20
	leastInodes = 100

	kubeletShare, imageShare, inodeShare = 10, 15, 5
)

// Disk is the file system under a folder.
type Disk struct {
	Folder string `json:"folder"`
	// Images says that it holds the runtime's images.
	Images    bool   `json:"images,omitempty"`
	Bytes     uint64 `json:"bytes"`
	FreeBytes uint64 `json:"free_bytes"`
	// Inodes is 0 on a file system that has no limit on them.
	Inodes     uint64 `json:"inodes"`
	FreeInodes uint64 `json:"free_inodes"`
}

func readDisks(m host.Machine, k kubelet.Facts) []Disk {
	var disks []Disk
	var devices []uint64
	for i, folder := range []string{cmp.Or(k.Value("root-dir"), "/var/lib/kubelet"), "/var/lib/containerd", "/var/lib/containers/storage", "/var/lib/docker"} {
		if i == 0 && !m.Exists(folder) {
			folder = path.Dir(folder)
		}
		var system unix.Statfs_t
		var file unix.Stat_t
		if unix.Statfs(m.Path(folder), &system) != nil || unix.Stat(m.Path(folder), &file) != nil || system.Blocks == 0 {
			continue
		}
		if same := slices.Index(devices, file.Dev); same >= 0 {
			disks[same].Images = true
			continue
		}
		devices = append(devices, file.Dev)
		disks = append(disks, Disk{
			Folder: folder, Images: i > 0, Bytes: system.Blocks * uint64(system.Bsize), FreeBytes: system.Bavail * uint64(system.Bsize),
			Inodes: system.Files, FreeInodes: system.Ffree,
		})
	}
	return disks
}

func diskFull(s Subject) []finding.Finding {
	defaultLimits := !s.OwnEviction && (s.Joined || !s.Cluster.OwnEviction)
	var found []finding.Finding
	for _, d := range s.Disks {
		share := uint64(kubeletShare)
		if d.Images {
			share = imageShare
		}
		switch noInodes := d.Inodes > 0 && d.FreeInodes < leastInodes; {
		case d.FreeBytes < leastBytes || defaultLimits && !noInodes && d.FreeBytes*100 < d.Bytes*share:
			found = append(found, noRoom.Found(d.Folder, "The file system of {folder} has less than {limit}% of its space free, so the kubelet evicts pods and starts none.", d.Folder, share).
				Showing(fmt.Sprintf("%d of %d MiB free", d.FreeBytes>>20, d.Bytes>>20)).ErrorIf(d.FreeBytes < leastBytes).
				FixedBy(finding.Do("Free space there, or grow the file system. {command:cmd} shows what takes it", []string{"du", "-xh", "--max-depth=2", d.Folder})))
		case noInodes || defaultLimits && d.FreeInodes*100 < d.Inodes*inodeShare:
			found = append(found, noRoom.Found(d.Folder, "The file system of {folder} has less than {limit}% of its inodes free, so the kubelet evicts pods and starts none.", d.Folder, inodeShare).
				Showing(fmt.Sprintf("%d of %d inodes free", d.FreeInodes, d.Inodes)).ErrorIf(noInodes).
				FixedBy(finding.Do("Delete files that are not needed. {command:cmd} shows where most are", []string{"du", "-x", "--inodes", "--max-depth=2", d.Folder})))
		}
	}
	return found
}
