# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Delivers the nodejoin binary to a host and runs it there.

This one file serves the collection and the drop-in: Ansible 2.6 to 2.20, Python 2.7 to 3.14.
It stays one file because Ansible 2.6 gives an action plugin no way to import another.
"""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys

from ansible.errors import AnsibleActionFail
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display
from ansible.utils.unsafe_proxy import wrap_var
from ansible.vars.clean import remove_internal_keys

if sys.version_info[0] >= 3:
    from collections.abc import Mapping
    from shlex import quote
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

    Text = str
else:
    from collections import Mapping
    from pipes import quote

    Text = type(b"".decode("ascii"))

# In an openshift-ansible checkout this file is a link, beside which Python 2 leaves a .pyc that is none.
PLUGINS = os.path.dirname(os.path.dirname(os.path.realpath(os.path.splitext(__file__)[0] + ".py")))
SHIPPED = os.path.join(PLUGINS, "bin")
SOURCE = os.path.dirname(PLUGINS)
# The drop-in has no source, and the folder around it is not ours.
HAS_SOURCE = os.path.basename(PLUGINS) == "plugins" and os.path.isfile(os.path.join(SOURCE, "go.mod"))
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


def plain(value):
    # type: (Any) -> Any
    """Returns what json can write. Ansible's own encoder would send an inline vault value as ciphertext."""
    if isinstance(value, Mapping):
        return dict((plain(key), plain(item)) for key, item in value.items())
    if isinstance(value, (list, tuple, set)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if value is None or isinstance(value, (Text, int, float, type(2**64))):
        return value
    return Text(value)


class Binary:
    """A file on the controller, as one line of its folder's index describes it."""

    def __init__(self, folder, line):
        # type: (str, str) -> None
        self.arch, digest, crc, size = line.split()
        self.path = os.path.join(folder, "nodejoin-linux-" + self.arch)
        self.variables = "name=%s; sum=%s;" % (quote(digest), quote(crc + " " + size))


def binaries_in(folder):
    # type: (str) -> dict[str, Binary]
    if not os.path.exists(os.path.join(folder, "index")):
        return {}
    with open(os.path.join(folder, "index")) as index:
        return dict((binary.arch, binary) for binary in (Binary(folder, line) for line in index if line.strip()))


def build_folder():
    # type: () -> str
    """Names the place for what is built from the source beside this plugin, so that new source is built anew."""
    paths = [os.path.join(SOURCE, name) for name in ("go.mod", "go.sum")]
    for top in ("modules", "internal", "pkg"):
        for folder, _folders, names in os.walk(os.path.join(SOURCE, top)):
            paths.extend(os.path.join(folder, name) for name in names)
    digest = hashlib.sha256()
    for path in sorted(filter(os.path.isfile, paths)):
        with open(path, "rb") as source:
            digest.update(hashlib.sha256(source.read()).digest())
    return os.path.expanduser(os.path.join("~", ".ansible", "nodejoin-build", digest.hexdigest()[:16]))


def build(arch):
    # type: (str) -> Binary
    """Builds a binary once, however many forks ask for it."""
    if not HAS_SOURCE:
        raise AnsibleActionFail("This copy of nodejoin has no binary for %s. Make one with `make dist`." % arch)
    folder = build_folder()
    try:
        os.makedirs(folder, 0o700)
    except OSError:
        if not os.path.isdir(folder):
            raise
    with open(os.path.join(folder, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if arch not in binaries_in(folder):
            compile_into(folder, arch)
        return binaries_in(folder)[arch]


def compile_into(folder, arch):
    # type: (str, str) -> None
    command = ["go", "run", "./tools/dist", "-binaries", "-arch", arch, "-out", folder]
    environment = dict(os.environ, CGO_ENABLED="0", GOFLAGS="-trimpath -buildvcs=false", GOWORK="off", GOOS="", GOARCH="")
    try:
        go = subprocess.Popen(command, cwd=SOURCE, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise AnsibleActionFail(
            "This copy of nodejoin has no binary for %s, and Go is missing on the controller (%s). "
            "Install Go 1.26 or later, or install the collection from its tarball, which needs no Go." % (arch, error.strerror)
        )
    Display().display("Building nodejoin for %s, once. This can take a few minutes." % arch)
    output = go.communicate()[0]
    if go.returncode != 0:
        raise AnsibleActionFail("Building nodejoin for %s failed:\n%s" % (arch, plain(output[-2000:])))


class ActionModule(ActionBase):
    TRANSFERS_FILES = False

    def run(self, tmp=None, task_vars=None):
        # type: (None, dict[str, Any] | None) -> dict[str, Any]
        # Before 2.15, the constructor overwrites class attributes of these names.
        self._supports_async = True
        self._supports_check_mode = True
        task_vars = task_vars or {}
        result = super(ActionModule, self).run(tmp, task_vars)  # type: dict[str, Any]
        module = self._task.action.split(".")[-1]
        args = dict(plain(self._task.args), _module=module)
        if self._task.async_val and not self._connection.has_native_async:
            result.update(self._run_async(args, task_vars))
            return result

        use_cache = self._wants_cache(task_vars)
        try:
            self._update_module_args(module, args, task_vars)
            result.update(self._parse(self._deliver(json.dumps(plain(args)), use_cache)))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _wants_cache(self, task_vars):
        # type: (dict[str, Any]) -> bool
        value = self._templar.template(task_vars.get("nodejoin_cache", True))
        try:
            return bool(boolean(value))
        except TypeError:
            raise AnsibleActionFail("nodejoin_cache must be true or false, not %s." % json.dumps(plain(value)))

    def _run_async(self, args, task_vars):
        # type: (dict[str, Any], dict[str, Any]) -> Any
        """Hands the binary to Ansible as an ordinary module, since only Ansible's own wrapper can run one in the background."""
        reply = self._low_level_execute_command(ASK_FOR_BINARY, sudoable=False)
        arch = self._wanted_arch(reply)
        if arch is None:
            return self._parse(reply)
        folder, name = os.path.split(self._binary_for(arch).path)
        self._shared_loader_obj.module_loader.add_directory(folder)
        return self._execute_module(module_name=name, module_args=args, task_vars=task_vars, wrap_async=True)

    def _deliver(self, args, use_cache):
        # type: (str, bool) -> Any
        # The setting is honoured because sudo's requiretty refuses a command that has its input piped in.
        piped = args.encode("ascii") if self._is_pipelining_enabled("new") else None
        fields = {
            "environment": self._compute_environment_string(),
            "arguments": "-",
            "drain": "cat >/dev/null;",
            "ask": ASK_FOR_BINARY,
            "noexec": quote(json.dumps(NOEXEC)),
        }
        if piped is None:
            path = self._remote_path("args")
            self._transfer_data(path, args)
            self._fixup_perms2([self._connection._shell.tmpdir, path], execute=False)
            fields.update(arguments=quote(path), drain="")

        def run(script):
            # type: (str) -> Any
            return self._low_level_execute_command(one_line(FUNCTIONS) + " " + script, in_data=piped)

        def run_cached(binaries):
            # type: (dict[str, Binary]) -> Any
            cases = ["'Linux %s') %s; " % (machine, binaries[arch].variables) for machine, arch in GOARCH.items() if arch in binaries]
            return run(one_line(RUN_CACHED) % dict(fields, cases="".join(cases)))

        offered = (binaries_in(SHIPPED) or binaries_in(build_folder())) if use_cache else {}
        reply = run_cached(offered)
        arch = self._wanted_arch(reply)
        if arch is None:
            return reply
        binary = self._binary_for(arch)
        if use_cache and arch not in offered:
            reply = run_cached({arch: binary})
            if self._wanted_arch(reply) is None:
                return reply

        # Where the cache cannot take it, the upload itself is run, as for any binary module.
        path = self._remote_path("nodejoin")
        self._transfer_file(binary.path, path)
        self._fixup_perms2([self._connection._shell.tmpdir, path])
        store = one_line(STORE) if use_cache else ""
        return run("binary=%s; %s %s %s" % (quote(path), binary.variables, store, one_line(RUN_UPLOADED) % fields))

    def _remote_path(self, name):
        # type: (str) -> Any
        shell = self._connection._shell
        return shell.join_path(shell.tmpdir or self._make_tmp_path(), name)

    @staticmethod
    def _wanted_arch(reply):
        # type: (dict[str, Any]) -> str | None
        """Returns the architecture that the host asked for, or None if the reply is anything else."""
        match = MISS.search(reply["stdout"])
        if match is None:
            return None
        system, machine = match.groups()
        if system != "Linux" or machine not in GOARCH:
            raise AnsibleActionFail("nodejoin runs on Linux (%s), and this host is %r on %r." % (", ".join(sorted(GOARCH)), system, machine))
        return GOARCH[machine]

    @staticmethod
    def _binary_for(arch):
        # type: (str) -> Binary
        return binaries_in(SHIPPED).get(arch) or build(arch)

    def _parse(self, reply):
        # type: (dict[str, Any]) -> Any
        parse = self._parse_returned_data
        # Since 2.19 it wants to be told how the module writes JSON, and trusts no text as a template.
        modern = parse.__code__.co_argcount > 2
        data = parse(reply, "legacy") if modern else parse(reply)
        remove_internal_keys(data)
        # Before that, _execute_module marks a result as text that is never a template. This stands in for it.
        return data if modern else wrap_var(data)
