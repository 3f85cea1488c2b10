# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes the shell scripts that run the binary on a host and keep it in the host's cache."""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import json
import re
import sys

from ansible.errors import AnsibleActionFail

from .binaries import Binary  # noqa: F401  # pylint: disable=unused-import

if sys.version_info[0] >= 3:
    from shlex import quote
else:
    from pipes import quote

GOARCH = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}
ASK_FOR_BINARY = 'echo; echo "nodejoin-miss $(uname -sm)"'
MISS = re.compile(r"^nodejoin-miss (\S+) (\S+)\s*$", re.MULTILINE)

# The scripts are sent as one line, for the sake of login shells that cannot quote a newline.
# What keeps the cache safe is that nobody else can write to it; the checksum only finds damage.
# find starts from / because it fails in a working directory that the become user cannot read.
FUNCTIONS = """
cache="$HOME/.nodejoin-cache";
private() {
  [ -O "$HOME" ] && [ -d "$cache" ] && [ -O "$cache" ] && [ ! -L "$cache" ] &&
  [ -z "$(cd / && find "$HOME/." "$cache" -prune '(' -perm -020 -o -perm -002 ')' 2>&1)" ];
};
whole() { [ -f "$1" ] && [ -O "$1" ] && [ -x "$1" ] && [ "$(cksum <"$1" 2>/dev/null)" = "$sum" ]; };
"""

RUN_CACHED = """
case "$(uname -sm)" in %(cases)s *) name= ;; esac;
if [ -n "$name" ] && private && whole "$cache/$name"; then %(environment)s "$cache/$name" %(arguments)s;
else %(drain)s %(ask)s; fi
"""

# One older binary stays, for a run that is still using it. The empty file's -x finds a noexec mount before the copy.
STORE = """
[ -O "$HOME" ] && mkdir -m 700 "$cache" 2>/dev/null;
if private; then
  (cd "$cache" && find . -name '.new.*' -mmin +60 -exec rm -f '{}' +) 2>/dev/null;
  (cd "$cache" && ls -t | grep -v -x "$name" | tail -n +2 | while read -r old; do rm -f "./$old"; done) 2>/dev/null;
  if new=$(mktemp "$cache/.new.XXXXXX" 2>/dev/null); then
    { chmod 700 "$new" && [ -x "$new" ] && cat "$binary" >"$new" && whole "$new" && mv -fT "$new" "$cache/$name"; } 2>/dev/null;
    rm -f "$new";
  fi;
  whole "$cache/$name" && binary="$cache/$name";
fi;
"""

RUN_UPLOADED = """
if [ -x "$binary" ]; then %(environment)s "$binary" %(arguments)s; else %(drain)s echo %(noexec)s; fi
"""

NOEXEC = {
    "failed": True,
    "msg": "nodejoin cannot be run from Ansible's temporary folder on this host, which is probably mounted noexec, "
    "or from ~/.nodejoin-cache. Set ansible_remote_tmp to a folder that allows programs, or use become.",
}


def one_line(script):
    # type: (str) -> str
    return " ".join(script.split())


def variables(binary):
    # type: (Binary) -> str
    return "name=%s; sum=%s;" % (quote(binary.digest), quote(binary.crc + " " + binary.size))


def ask_for_arch():
    # type: () -> str
    return "/bin/sh -c " + quote(ASK_FOR_BINARY)


def wanted_arch(output):
    # type: (str) -> str | None
    """Returns the architecture that the host asked for, or None if its output is anything else."""
    match = MISS.search(output)
    if match is None:
        return None
    system, machine = match.groups()
    if system != "Linux" or machine not in GOARCH:
        raise AnsibleActionFail("nodejoin runs on Linux (%s), and this host is %r on %r." % (", ".join(sorted(GOARCH)), system, machine))
    return GOARCH[machine]


class Scripts:
    """The scripts for one task. Without a file of arguments, the binary reads them from standard input."""

    def __init__(self, environment, arguments_file):
        # type: (str, str | None) -> None
        self._fields = {
            "environment": environment,
            "arguments": quote(arguments_file) if arguments_file else "-",
            "drain": "" if arguments_file else "cat >/dev/null;",
            "ask": ASK_FOR_BINARY,
            "noexec": quote(json.dumps(NOEXEC)),
        }

    def run_cached(self, binaries):
        # type: (dict[str, Binary]) -> str
        """Runs whichever of the binaries the host has in its cache, and otherwise asks for one."""
        cases = ["'Linux %s') %s; " % (machine, variables(binaries[arch])) for machine, arch in GOARCH.items() if arch in binaries]
        return one_line(FUNCTIONS) + " " + one_line(RUN_CACHED) % dict(self._fields, cases="".join(cases))

    def run_uploaded(self, binary, path, use_cache):
        # type: (Binary, str, bool) -> str
        """Moves an upload into the cache and runs it. Where the cache cannot take it, the upload itself is run."""
        store = one_line(STORE) if use_cache else ""
        return "%s binary=%s; %s %s %s" % (one_line(FUNCTIONS), quote(path), variables(binary), store, one_line(RUN_UPLOADED) % self._fields)
