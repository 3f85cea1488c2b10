package ansible

import (
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

const (
	syslogSocket = "/dev/log"
	syslogInfo   = 6
	// syslogWait keeps a stuck log daemon from holding up the module. Package log/syslog has no deadline.
	syslogWait = 100 * time.Millisecond
)

// toSyslog returns a logger that drops its lines where the host has no syslog.
func toSyslog(tag, facility string) func(string) {
	code := map[string]int{"LOG_DAEMON": 3, "LOG_AUTH": 4, "LOG_SYSLOG": 5, "LOG_AUTHPRIV": 10}[facility]
	if n, ok := strings.CutPrefix(facility, "LOG_LOCAL"); ok && len(n) == 1 && n >= "0" && n <= "7" {
		code = 16 + int(n[0]-'0')
	}
	code = max(code, 1)
	return func(line string) {
		conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: syslogSocket})
		if err != nil {
			return
		}
		defer conn.Close()
		if conn.SetDeadline(time.Now().Add(syslogWait)) == nil {
			_, _ = fmt.Fprintf(conn, "<%d>%s %s[%d]: %s\n", code<<3|syslogInfo, time.Now().Format(time.Stamp), tag, os.Getpid(), line)
		}
	}
}
