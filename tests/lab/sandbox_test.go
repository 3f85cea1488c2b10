package lab

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"
)

const victimVariable = "LAB_TEST_VICTIM"

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		Run(victim)
	}
	Main(m)
}

// victim is a program whose host runs a process that ignores signals and holds standard output open.
func victim(t T) {
	stubborn := NewHost(t, HostOptions{}).Command("setsid", "sh", "-c", `trap "" INT TERM HUP; echo "up$https_proxy"; sleep 600`)
	stubborn.Stdout = os.Stdout
	fmt.Print(os.Getenv("https_proxy"), os.Getenv("AWS_PROFILE"), os.Getenv("KUBECONFIG"))
	must(t, stubborn.Run(), "running the stubborn process")
}

func TestNothingOutlivesTheLab(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			reader, writer, err := os.Pipe()
			require.NoError(t, err)
			require.NoError(t, reader.SetDeadline(time.Now().Add(patience)))
			program := exec.Command(self)
			program.Env = append(os.Environ(), victimVariable+"=1", roleVariable+"=",
				"https_proxy=leaked", "AWS_PROFILE=leaked", "KUBECONFIG=leaked")
			program.Stdout, program.Stderr = writer, writer
			require.NoError(t, program.Start())
			require.NoError(t, writer.Close())

			output := bufio.NewReader(reader)
			line, err := output.ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, "up\n", line)

			require.NoError(t, program.Process.Signal(signal))
			require.Error(t, program.Wait())
			_, err = io.ReadAll(output)
			require.NoError(t, err, "the pipe closes only when the last process of the lab is gone")
		})
	}
}

func TestTheLabHasNoWayOut(t *testing.T) {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	require.NoError(t, err)
	require.NotEmpty(t, routes)
	for _, route := range routes {
		require.Nil(t, route.Gw, route)
	}
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, device := range interfaces {
		require.Regexp(t, `^(lo|lab[01]|h\d+-eth[01])$`, device.Name)
	}
	hostname, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, labHostname, hostname)
}
