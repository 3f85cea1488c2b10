package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const joinedVariable = "NODEJOIN_LAB_JOINED"

var keeping bool

// Keep lets later processes of this checkout join the lab that this one is about to start. See [JoinKept].
func Keep() { keeping = true }

// JoinedKept reports whether this process runs in a lab that another started.
func JoinedKept() bool { return os.Getenv(joinedVariable) != "" }

func keptFile() (string, error) {
	repository, err := findRepository()
	return filepath.Join(repository, ".build", "lab", "kept"), err
}

// announceKept records the lab's init. The file may outlive the lab, so the reader checks what the process is.
func announceKept(init *os.Process) error {
	file, err := keptFile()
	if err != nil {
		return err
	}
	return writeFile(file, strconv.Itoa(init.Pid), 0o644)
}

// JoinKept runs this program again inside the checkout's kept lab, and exits. If there is none, it returns.
// What the program leaves behind there stays until the kept lab ends.
func JoinKept() {
	file, err := keptFile()
	if Inside() || err != nil {
		return
	}
	pid, _ := os.ReadFile(file)
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%s/environ", pid))
	kept := strings.Split(string(environ), "\x00")
	repository, _ := findRepository()
	if len(pid) > 0 && slices.Contains(kept, roleVariable+"="+roleLabInit) && slices.Contains(kept, repositoryVariable+"="+repository) {
		exit(runInKept(string(pid), kept))
	}
}

func runInKept(pid string, kept []string) (int, error) {
	locations, err := locateProject()
	if err != nil {
		return 1, err
	}
	program, err := os.Executable()
	if err != nil {
		return 1, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return 1, err
	}
	enter := []string{"--target", pid, "--net", "--mount", "--uts", "--pid", "--ipc", "--wdns=" + dir, "--", program}
	cmd := exec.Command("nsenter", append(enter, os.Args[1:]...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	kept = slices.DeleteFunc(kept, func(variable string) bool { return variable == "" || strings.HasPrefix(variable, buildErrorVariable) })
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), pointsOutside), kept, locations,
		[]string{roleVariable + "=" + roleInside, joinedVariable + "=1"})
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 1, err
	}
	return shellStatus(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}
