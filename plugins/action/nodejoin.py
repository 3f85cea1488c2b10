# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Delivers the nodejoin binary to a host, runs it there, and shows what it has to say.

This one file serves the collection and the drop-in: Ansible 2.6 and later, Python 2.7 and later.
It stays one file because Ansible 2.6 gives an action plugin no way to import another.
"""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import contextlib
import fcntl
import hashlib
import json
import multiprocessing
import os
import re
import subprocess
import sys
import threading
import unicodedata

from ansible import constants
from ansible import errors as ansible_errors
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError, AnsibleUndefinedVariable
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.release import __version__ as ansible_version
from ansible.utils.color import stringc
from ansible.utils.display import Display

# Since 2.19, text is a template only if it is marked as one. Before that, it is one unless it is marked otherwise.
TRUSTS_TEXT = tuple(int(number) for number in ansible_version.split(".")[:2]) < (2, 19)
if TRUSTS_TEXT:
    from ansible.utils.unsafe_proxy import wrap_var

if sys.version_info[0] >= 3:
    from collections.abc import Callable, Iterator, Mapping  # noqa: F401  # pylint: disable=unused-import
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
BUILDS = os.path.join("~", ".ansible", "nodejoin-build")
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

# These are the private methods of ActionBase that the cache needs, each with the arguments that it is given here.
PRIVATE_CALLS = {
    "_compute_environment_string": (0, ()),
    "_fixup_perms2": (1, ("execute",)),
    "_is_pipelining_enabled": (1, ()),
    "_low_level_execute_command": (1, ("in_data",)),
    "_make_tmp_path": (0, ()),
    "_remove_tmp_path": (1, ()),
    "_transfer_data": (2, ()),
    "_transfer_file": (2, ()),
    "_update_module_args": (3, ()),
}

CONNECTION_VARIABLE = re.compile(r"ansible_(ssh_)?(host|port|user|connection)$")
UNDEFINED = (AnsibleUndefinedVariable, getattr(ansible_errors, "AnsibleValueOmittedError", AnsibleUndefinedVariable))

# pkg/ansible writes these: a line of standard output for each step of progress, and a key of the result for the report.
PROGRESS = re.compile(b"^ *#progress (.*)$")
REPORT = "_display"
# A fact outranks the inventory in later tasks, so a host may set no other than these. Ansible adds the last kind itself.
FACTS = re.compile(r"(nodejoin_node|nodejoin_version|openshift|discovered_interpreter_\w+)\Z")
COLORS = {"ok": "COLOR_OK", "changed": "COLOR_CHANGED", "warning": "COLOR_WARN", "error": "COLOR_ERROR"}
# Any other stdout callback may be read by a program, so our text goes to standard error.
CALLBACKS_FOR_PEOPLE = frozenset("actionable awx_display counter_enabled debug default full_skip minimal skippy timestamp unixy yaml".split())


def one_line(script):
    # type: (str) -> str
    return " ".join(script.split())


def plain(value):
    # type: (Any) -> Any
    """Returns what json can write. Ansible's own encoder would send an inline vault value as ciphertext."""
    if value is None or isinstance(value, (Text, int, float, type(2**64))):
        return value
    if isinstance(value, Mapping):
        return dict((plain(key), plain(item)) for key, item in value.items())
    if isinstance(value, (list, tuple, set)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return Text(value)


def never_a_template(value):
    # type: (Any) -> Any
    return wrap_var(value) if TRUSTS_TEXT else value


def accepts(method, count, keywords):
    # type: (Any, int, tuple[str, ...]) -> bool
    """Says whether method can be called with so many positional arguments and with these keywords."""
    # Package inspect would take a tenth of a short task's time.
    code = getattr(method, "__code__", None)
    if code is None:
        return False
    names = code.co_varnames[1 : code.co_argcount + getattr(code, "co_kwonlyargcount", 0)]
    positional = code.co_argcount - 1
    required = positional - len(method.__defaults__ or ())
    return bool(required <= count <= positional) and all(keyword in names[count:] for keyword in keywords)


def defused(text):
    # type: (Any) -> str
    """Replaces whatever would let a host's text move the cursor, start a line or turn the writing round."""
    return "".join("?" if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c for c in Text(plain(text)).expandtabs())


def show(lines):
    # type: (list[tuple[str, str]]) -> None
    """Prints pairs of tone and text in one write, so that other hosts' lines cannot come between them."""
    lines = [(tone, defused(text)) for tone, text in lines]
    colored = [stringc(text, getattr(constants, COLORS[tone])) if tone in COLORS and text else text for tone, text in lines]
    for_people = constants.DEFAULT_STDOUT_CALLBACK.split(".")[-1] in CALLBACKS_FOR_PEOPLE
    Display().display("\n".join(colored) + "\n", stderr=not for_people, screen_only=True)
    if constants.DEFAULT_LOG_PATH:
        Display().display("\n".join(text for _tone, text in lines), log_only=True)


class TappedOutput:
    """A process's standard output, which hands each line of progress to a function as the connection reads past it."""

    def __init__(self, pipe, on_progress):
        # type: (Any, Callable[[bytes], None]) -> None
        self._pipe, self._on_progress, self._unfinished = pipe, on_progress, b""

    def __getattr__(self, name):
        # type: (str) -> Any
        return getattr(self._pipe, name)

    def read(self, *args):
        # type: (int) -> Any
        return self._scan(self._pipe.read(*args))

    def read_to_end(self):
        # type: () -> bytes
        return b"".join(iter(lambda: self._scan(os.read(self._pipe.fileno(), 1 << 16)), b""))

    def _scan(self, chunk):
        # type: (Any) -> Any
        if isinstance(chunk, bytes):
            lines = (self._unfinished + chunk).split(b"\n")
            self._unfinished = lines.pop()
            for match in map(PROGRESS.match, lines):
                if match:
                    self._on_progress(match.group(1).rstrip())
        return chunk


@contextlib.contextmanager
def supervised(on_progress):
    # type: (Callable[[bytes], None]) -> Iterator[None]
    """Follows the processes that the connection starts: passes on their progress, and ends them if Ansible is killed.

    A connection returns output only when its command has ended, so the pipe is the one place to see progress.
    Replacing Popen touches no other task, because Ansible forks a worker for each.
    """
    original, started = subprocess.Popen, []

    class Tapped(original):  # type: ignore[misc,valid-type]
        def __init__(self, *args, **kwargs):
            # type: (Any, Any) -> None
            original.__init__(self, *args, **kwargs)
            started.append(self)
            self.stdout = self.stdout and TappedOutput(self.stdout, on_progress)  # type: Any

        def communicate(self, *args, **kwargs):
            # type: (Any, Any) -> Any
            # The original reads the descriptor itself, so it is left the other pipes only.
            if not self.stdout or "timeout" in kwargs or self.universal_newlines:
                return original.communicate(self, *args, **kwargs)
            stdout, self.stdout, output = self.stdout, None, []
            reader = in_background(lambda: output.append(stdout.read_to_end()))
            stderr = original.communicate(self, *args, **kwargs)[1]
            reader.join()
            stdout.close()
            return output[0], stderr

    done, parent = threading.Event(), os.getppid()

    def watch():
        # type: () -> None
        while not done.wait(0.25):
            if is_orphan(parent):
                # Returning would let Ansible retry the command or go on to a loop's next item, with nobody to report to.
                try:
                    for process in started:
                        if process.returncode is None:
                            process.terminate()
                finally:
                    os._exit(1)

    in_background(watch)
    subprocess.Popen = Tapped  # type: ignore[misc]
    try:
        yield
    finally:
        subprocess.Popen = original  # type: ignore[misc]
        done.set()


def in_background(function):
    # type: (Callable[[], None]) -> threading.Thread
    thread = threading.Thread(target=function)
    thread.daemon = True
    thread.start()
    return thread


def is_orphan(parent):
    # type: (int) -> bool
    """Says whether Ansible's main process has gone, perhaps even before this worker noted its parent."""
    try:
        os.kill(getattr(multiprocessing.current_process(), "_parent_pid", None) or parent, 0)
    except OSError:
        return True
    return os.getppid() != parent


def drop_unknown_facts(facts):
    # type: (Any) -> None
    for name in list(facts) if isinstance(facts, dict) else ():
        if not FACTS.match(name):
            del facts[name]


def after_polling(finish):
    # type: (Callable[[dict[str, Any]], Any]) -> None
    """Has finish amend the result of an async task, which Ansible fetches by itself after the plugin has returned."""
    executor = getattr(sys.modules.get("ansible.executor.task_executor"), "TaskExecutor", None)  # type: Any
    poll = getattr(executor, "_poll_async_result", None)
    if poll is None:
        return

    def poll_once(*args, **kwargs):
        # type: (Any, Any) -> Any
        executor._poll_async_result = poll
        result = poll(*args, **kwargs)
        # Since 2.21 it is an object that holds the module's own keys.
        drop_unknown_facts(getattr(result, "ansible_facts", None))
        data = getattr(result, "result_data", result)
        if isinstance(data, dict):
            finish(data)
        return result

    executor._poll_async_result = poll_once


class Binary:
    """A file on the controller, as one line of its folder's index describes it."""

    def __init__(self, folder, line):
        # type: (str, str) -> None
        self.arch, self.digest, crc, size = line.split()
        self.path = os.path.join(folder, "nodejoin-linux-" + self.arch)
        self.variables = "name=%s; sum=%s;" % (quote(self.digest), quote(crc + " " + size))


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
    return os.path.expanduser(os.path.join(BUILDS, digest.hexdigest()[:16]))


@contextlib.contextmanager
def locked(folder):
    # type: (str) -> Iterator[None]
    """Makes a private folder, and lets one fork at a time into it."""
    try:
        os.makedirs(folder, 0o700)
    except OSError:
        if not os.path.isdir(folder):
            raise
    with open(os.path.join(folder, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def unpack(binary):
    # type: (Binary) -> Binary
    """Unpacks a binary that the collection holds under xz, once."""
    packed = binary.path + ".xz"
    if not os.path.exists(packed):
        return binary
    try:
        import lzma
    except ImportError:
        return build(binary.arch)
    folder = os.path.expanduser(os.path.join(BUILDS, binary.digest[:16]))
    binary.path = os.path.join(folder, os.path.basename(binary.path))
    with locked(folder):
        if not os.path.exists(binary.path):
            try:
                with lzma.open(packed) as source:
                    data = source.read()
            except (lzma.LZMAError, EOFError):
                data = b""
            if hashlib.sha256(data).hexdigest() != binary.digest:
                raise AnsibleActionFail("%s is damaged. Install the collection again." % packed)
            with open(binary.path + ".new", "wb") as draft:
                draft.write(data)
            os.rename(binary.path + ".new", binary.path)
    return binary


def build(arch):
    # type: (str) -> Binary
    """Builds a binary once, however many forks ask for it."""
    if not HAS_SOURCE:
        raise AnsibleActionFail("This copy of nodejoin has no binary for %s. Make one with `make dist`." % arch)
    folder = build_folder()
    with locked(folder):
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
        args = dict(plain(self._task.args), _module=self._task.action.split(".")[-1])
        inventory = None
        if "_variables" in args or "_flags" in args:
            inventory = args["inventory"] = self._inventory(args.pop("_variables", None), args.pop("_flags", None), task_vars)
        is_async = self._task.async_val and not self._connection.has_native_async
        shown = not (self._task.no_log or getattr(self._play_context, "no_log", False))
        args.update(_display=shown and bool(self._task.poll or not is_async), _progress=shown and not is_async)

        def on_progress(line):
            # type: (bytes) -> None
            if shown:
                show([("plain", "waiting: [%s] %s" % (self._task.delegate_to or task_vars.get("inventory_hostname"), plain(line[:1000])))])

        def finish(data):
            # type: (dict[str, Any]) -> dict[str, Any]
            report = data.pop(REPORT, None)
            if shown and report and isinstance(report, list):
                show([(Text(line.get("tone")), line.get("text", "")) for line in report if isinstance(line, Mapping)])
            drop_unknown_facts(data.get("ansible_facts"))
            data.pop("inventory", None)
            if inventory is not None:
                data["inventory"] = never_a_template(json.dumps(inventory, sort_keys=True, separators=(",", ":")))
            return data

        try:
            with supervised(on_progress):
                result.update(self._run_ordinary(args, task_vars, True) if is_async else self._run(args, task_vars))
        except AnsibleError as error:
            if inventory is None:
                raise
            result.update({"unreachable" if isinstance(error, AnsibleConnectionFailure) else "failed": True, "msg": never_a_template(Text(error))})
        if is_async and self._task.poll and not (result.get("failed") or result.get("unreachable")):
            after_polling(finish)
        return finish(result)

    def _inventory(self, variables, flags, task_vars):
        # type: (Any, Any, dict[str, Any]) -> dict[str, Any]
        """Returns the value of each variable that is defined, and for each flag that is, only whether it is non-empty."""
        inventory = {}
        for option, names in (("_variables", variables or []), ("_flags", flags or [])):
            if not isinstance(names, list) or not all(isinstance(name, Text) for name in names):
                raise AnsibleActionFail("%s must be a list of variables' names." % option)
            for name in names:
                if name not in task_vars or self._describes_delegate(name, task_vars):
                    continue
                try:
                    value = plain(self._templar.template(task_vars[name], fail_on_undefined=True))
                except UNDEFINED:
                    continue
                except AnsibleError as error:
                    # Ansible's message quotes the template, and a flag's may hold a password.
                    failure = "The variable %s cannot be evaluated%s" % (name, "." if option == "_flags" else ": %s" % Text(error))
                else:
                    if not (TRUSTS_TEXT and value == task_vars.get("omit", UNDEFINED)):
                        inventory[name] = bool(value) if option == "_flags" else value
                    continue
                raise AnsibleActionFail(failure)
        return inventory

    def _describes_delegate(self, name, task_vars):
        # type: (str, dict[str, Any]) -> bool
        """Says whether Ansible filled in a variable such as ansible_host from the connection to another host."""
        if not self._task.delegate_to or not CONNECTION_VARIABLE.match(name):
            return False
        return name not in task_vars["hostvars"][task_vars["inventory_hostname"]]

    def _run(self, args, task_vars):
        # type: (dict[str, Any], dict[str, Any]) -> Any
        use_cache = self._wants_cache(task_vars)
        change = self._private_change()
        if change:
            Display().v("nodejoin does not know this Ansible's %s, so it uploads its binary for each task." % change)
            return self._run_ordinary(args, task_vars, False)
        try:
            self._update_module_args(args["_module"], args, task_vars)
            return self._parse(self._deliver(json.dumps(args, default=plain), use_cache))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _private_change(self):
        # type: () -> str | None
        """Names a private part of Ansible that _deliver or _parse needs and that is missing or has another shape."""
        for name, (count, keywords) in PRIVATE_CALLS.items():
            if not accepts(getattr(self, name, None), count, keywords):
                return name
        shell = getattr(self._connection, "_shell", None)
        if not hasattr(shell, "tmpdir") or not hasattr(shell, "join_path"):
            return "_shell"
        try:
            if self._parse({"rc": 0, "stdout": '{"sample": [1]}', "stderr": ""})["sample"] == [1]:
                return None
        except Exception:  # pylint: disable=broad-except
            pass
        return "_parse_returned_data"

    def _wants_cache(self, task_vars):
        # type: (dict[str, Any]) -> bool
        value = self._templar.template(task_vars["nodejoin_cache"]) if "nodejoin_cache" in task_vars else True
        try:
            return bool(boolean(value))
        except TypeError:
            raise AnsibleActionFail("nodejoin_cache must be true or false, not %s." % json.dumps(plain(value)))

    def _run_ordinary(self, args, task_vars, wrap_async):
        # type: (dict[str, Any], dict[str, Any], bool) -> Any
        """Hands the binary to Ansible as an ordinary module, using only what Ansible documents for plugins."""
        code, stdout, stderr = map(plain, self._connection.exec_command("/bin/sh -c " + quote(ASK_FOR_BINARY), sudoable=False))
        arch = self._wanted_arch({"stdout": stdout})
        if arch is None:
            return never_a_template({"failed": True, "msg": "The host did not say what it runs on: " + (stderr or stdout), "rc": code})
        folder, name = os.path.split(self._binary_for(arch).path)
        self._shared_loader_obj.module_loader.add_directory(folder)
        return self._execute_module(module_name=name, module_args=args, task_vars=task_vars, wrap_async=wrap_async)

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
        shipped = binaries_in(SHIPPED).get(arch)
        return unpack(shipped) if shipped else build(arch)

    def _parse(self, reply):
        # type: (dict[str, Any]) -> Any
        """Treats a reply as _execute_module does, which takes out the keys that a host could steer Ansible with."""
        # Since 2.19 it wants to be told how the module writes JSON.
        data = self._parse_returned_data(reply) if TRUSTS_TEXT else self._parse_returned_data(reply, "legacy")
        if not isinstance(data, dict):
            # Since 2.21 it returns an object.
            data.remove_internal_keys()
            return data.as_result_dict(for_round_trip=True)
        sys.modules["ansible.vars.clean"].remove_internal_keys(data)
        return never_a_template(data)
