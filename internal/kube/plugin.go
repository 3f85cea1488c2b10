package kube

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// PluginError is the refusal to run the credential plugin of a kubeconfig that nobody named.
type PluginError struct {
	// Path is the file or folder through which another user could have chosen what is run.
	Path string
}

func (e *PluginError) Error() string {
	return fmt.Sprintf("its credential plugin is not run, because a user other than root can change %s", e.Path)
}

// checkPlugin lets a plugin run only if nobody but root, or the user that it would run as, can have chosen it.
// That goes for each of the kubeconfigs and for the plugin's program.
func checkPlugin(user *clientcmdapi.AuthInfo, kubeconfigs []string) error {
	if user.Exec == nil && user.AuthProvider == nil {
		return nil
	}
	paths := kubeconfigs
	if user.Exec != nil {
		program, err := exec.LookPath(user.Exec.Command)
		if err != nil {
			return fmt.Errorf("its credential plugin cannot be run: %w", err)
		}
		paths = append(paths[:len(paths):len(paths)], program)
	}
	for _, path := range paths {
		if open := changeableByOthers(path, 0); open != "" {
			return &PluginError{open}
		}
	}
	return nil
}

// changeableByOthers returns the file, link or folder on the way to path that another user can change, or "".
func changeableByOthers(path string, linksFollowed int) string {
	const mostLinks = 16
	path, err := filepath.Abs(path)
	if err != nil || linksFollowed > mostLinks {
		return path
	}
	for ; ; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil || openToOthers(info) {
			return path
		}
		if target, err := os.Readlink(path); err == nil {
			if folder, _ := filepath.EvalSymlinks(filepath.Dir(path)); !filepath.IsAbs(target) {
				target = filepath.Join(folder, target)
			}
			if open := changeableByOthers(target, linksFollowed+1); open != "" {
				return open
			}
		}
		if path == filepath.Dir(path) {
			return ""
		}
	}
}

func openToOthers(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return true
	}
	// A link's own mode means nothing. In a sticky folder such as /tmp, only a file's owner can replace it.
	if info.Mode()&fs.ModeSymlink != 0 || info.IsDir() && info.Mode()&fs.ModeSticky != 0 {
		return false
	}
	// Many systems give each ordinary user a group of their own, and a umask that lets it write.
	ownGroup := os.Geteuid() != 0 && int(stat.Gid) == os.Getegid()
	return info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && !ownGroup
}
