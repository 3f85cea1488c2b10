# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs one of nodejoin's modules on a host, and shows what it has to say.

It serves the collection and the drop-in: Ansible 2.6 and later, Python 2.7 and later.
"""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import hashlib
import importlib
import json
import os
import re
import sys
import time
import types

from ansible import errors as ansible_errors
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError, AnsibleUndefinedVariable
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import action_loader
from ansible.utils.display import Display

if sys.version_info[0] >= 3:
    from collections.abc import Callable  # noqa: F401  # pylint: disable=unused-import
    from typing import Any  # noqa: F401  # pylint: disable=unused-import


def load(name):
    # type: (str) -> Any
    """Imports a module of plugin_utils by its path, since the drop-in is no collection. Each copy of nodejoin gets its own."""
    # In an openshift-ansible checkout this file is a link, beside which Python 2 leaves a .pyc that is none.
    plugins = os.path.dirname(os.path.dirname(os.path.realpath(os.path.splitext(__file__)[0] + ".py")))
    package = "nodejoin_" + hashlib.sha256(repr(plugins).encode("utf-8")).hexdigest()[:16]
    sys.modules.setdefault(package, types.ModuleType(package)).__path__ = [os.path.join(plugins, "plugin_utils")]
    return importlib.import_module(package + "." + name)


MYPY = False
if MYPY:
    from ..plugin_utils import binaries, carried, declared, display, holder, inventory, nesting, play, saved, scripts, supervision, values, verdict
else:
    binaries, display, nesting, scripts, supervision, values = map(load, ("binaries", "display", "nesting", "scripts", "supervision", "values"))
    carried, declared, holder, inventory, play, saved, verdict = map(load, ("carried", "declared", "holder", "inventory", "play", "saved", "verdict"))

# Since 2.19, each task's worker searches for this plugin, and imports this decoder, unless the main process has.
action_loader.get("normal", class_only=True)
try:
    importlib.import_module("ansible.module_utils._internal._json._profiles._module_legacy_m2c")
except ImportError:
    pass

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

# pkg/ansible puts a module's report under this key of the result.
REPORT = "_display"
# A fact outranks the inventory in later tasks, so a host may set no other than these. Ansible adds the last kind itself.
FACTS = re.compile(r"(nodejoin_node|nodejoin_version|openshift|discovered_interpreter_\w+)\Z")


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


class ActionModule(ActionBase):
    TRANSFERS_FILES = False

    def run(self, tmp=None, task_vars=None):
        # type: (None, dict[str, Any] | None) -> dict[str, Any]
        # Before 2.15, the constructor overwrites class attributes of these names.
        self._supports_async = True
        self._supports_check_mode = True
        task_vars = task_vars or {}
        result = super(ActionModule, self).run(tmp, task_vars)  # type: dict[str, Any]
        args = dict(values.plain(self._task.args), _module=self._task.action.split(".")[-1])
        if "_do" in args:
            steps = {"check_strategy": self._check_strategy, "survey": self._survey, "verdict": verdict.keep, "fail": verdict.fail}  # type: Any
            return dict(result, changed=False, **steps[args["_do"]](task_vars))
        kind = args.pop("_with", None)
        # As a task's `when`, this would be compiled anew for each host.
        if kind in ("look", "host") and task_vars["inventory_hostname"] not in verdict.plan_of(task_vars)["hosts"]:
            return dict(result, skipped=True, msg="The job does not work on this host.")
        args = dict(self._shared(kind, task_vars), **args)
        earlier = args.pop("_unless_lost", {})
        if earlier.get("lost"):
            return dict(result, **values.never_a_template(earlier))
        # Ansible ends a play that has lost its last host, so with this a host that does not answer stays in it until the report.
        optional, files, variables = args.pop("_optional", False), args.pop("_files", {}), None
        if "_variables" in args or "_flags" in args:
            variables = self._variables(args.pop("_variables", None), args.pop("_flags", None), task_vars)
            if variables:
                args["inventory"] = dict(verdict.plan_of(task_vars).get("settings", {}), **variables)
        is_async = self._task.async_val and not self._connection.has_native_async
        shown = not (self._task.no_log or getattr(self._play_context, "no_log", False))
        quiet, stops = args.pop("_quiet", False), args.pop("_stops", False)
        args.update(_display=shown and not quiet and bool(self._task.poll or not is_async), _progress=shown and not is_async)

        def on_progress(line):
            # type: (bytes) -> None
            if shown:
                display.show([("plain", "waiting: [%s] %s" % (self._task.delegate_to or task_vars.get("inventory_hostname"), values.plain(line[:1000])))])

        def finish(data):
            # type: (dict[str, Any]) -> dict[str, Any]
            if nesting.too_deep(args["_module"], data):
                data.clear()
                data.update(nesting.failure(args["_module"]))
            report = data.pop(REPORT, None)
            report = report if shown else None
            drop_unknown_facts(data.get("ansible_facts"))
            try:
                saved.finish(files, data)
                report = None if verdict.stamp(data, task_vars, report) else report
            finally:
                display.show_report(report)
            data.pop("inventory", None)
            if variables is not None:
                data["inventory"] = values.never_a_template(json.dumps(variables, sort_keys=True, separators=(",", ":")))
                # The playbooks go on after a failure, to report it, and failed_when overwrites `failed`.
                data.update(task_failed=bool(data.get("failed")), asked=asked, answered=time.time())
            data.pop("lost", None)
            # Ansible would try to remove the folder once more, and fail the task for that.
            if (optional or stops) and data.get("unreachable") and hasattr(self._connection, "_shell"):
                self._connection._shell.tmpdir = None
            if optional and data.pop("unreachable", False):
                data.update(lost=True, skipped=True)
            if stops:
                verdict.defer(data, self._task.delegate_to)
            return data

        asked = time.time()
        try:
            with supervision.supervised(on_progress):
                result.update(self._run_ordinary(args, task_vars, True) if is_async else holder.in_turn(lambda args: self._run(args, task_vars), args))
        except AnsibleError as error:
            if variables is None and not optional and not stops:
                raise
            result.update(
                {"unreachable" if isinstance(error, AnsibleConnectionFailure) else "failed": True, "msg": values.never_a_template(values.Text(error))}
            )
        except RuntimeError as error:
            if not nesting.is_overflow(error):
                raise
            result.update(nesting.failure(args["_module"]))
        if is_async and self._task.poll and not (result.get("failed") or result.get("unreachable")):
            after_polling(finish)
        return finish(result)

    def _check_strategy(self, task_vars):
        # type: (dict[str, Any]) -> dict[str, Any]
        play.check_strategy(self._task)
        return {}

    def _survey(self, task_vars):
        # type: (dict[str, Any]) -> dict[str, Any]
        check_mode = self._play_context.check_mode if self._task.check_mode is None else self._task.check_mode
        try:
            # The first check's failure may have been ignored.
            play.check_strategy(self._task)
            play.check_role_variables(self._task, task_vars["nodejoin__job"])
            chosen = self._templar.template(task_vars["nodejoin__chosen_hosts"]) if "nodejoin_hosts" in task_vars else None
            own = self._variables(declared.SETTINGS + ["nodejoin_roles"], None, task_vars)
            in_batches = play.is_in_batches(self._task, task_vars)
            return inventory.plan(inventory.Survey(own, values.plain(chosen), task_vars), bool(check_mode), "." not in self._task.action, in_batches)
        except AnsibleError as error:
            return {"stop": values.never_a_template(values.Text(error))}

    def _shared(self, kind, task_vars):
        # type: (str | None, dict[str, Any]) -> Any
        """Returns the arguments that a playbook's tasks of one kind share."""
        if kind == "run":
            given, files = self._variables(carried.VARIABLES, None, task_vars), values.plain(verdict.plan_of(task_vars)["files"])
            hosts_option = "results" if self._task.action.endswith("enroll_issue") else "hosts"
            return {hosts_option: carried.hosts(given, task_vars), "run": carried.run(given, task_vars), "_files": files, "_stops": True}
        # These tasks run on every host, and Ansible would compile each template anew for each.
        shared = {"_variables": declared.VARIABLES, "_flags": declared.FLAGS} if kind else {}  # type: dict[str, Any]
        if kind == "look":
            stage = task_vars.get("nodejoin__stage", task_vars["nodejoin__job"])
            shared.update(values.plain({"stage": stage, "host_count": len(task_vars["ansible_play_batch"]), "_unless_lost": task_vars["nodejoin__request"]}))
        return shared

    def _variables(self, variables, flags, task_vars):
        # type: (Any, Any, dict[str, Any]) -> dict[str, Any]
        """Returns the value of each variable that is defined, and for each flag that is, only whether it is non-empty."""
        found = {}
        for option, names in (("_variables", variables or []), ("_flags", flags or [])):
            if not isinstance(names, list) or not all(isinstance(name, (str, values.Text)) for name in names):
                raise AnsibleActionFail("%s must be a list of variables' names." % option)
            for name in names:
                if name not in task_vars or self._describes_delegate(name, task_vars):
                    continue
                try:
                    value = values.plain(self._templar.template(task_vars[name], fail_on_undefined=True))
                except UNDEFINED:
                    continue
                except AnsibleError as error:
                    # Ansible's message quotes the template, and a flag's may hold a password.
                    failure = "The variable %s cannot be evaluated%s" % (name, "." if option == "_flags" else ": %s" % values.Text(error))
                else:
                    if not (values.TRUSTS_TEXT and value == task_vars.get("omit", UNDEFINED)):
                        found[name] = bool(value) if option == "_flags" else value
                    continue
                raise AnsibleActionFail(failure)
        return found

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
            return self._parse(self._deliver(json.dumps(args, default=values.plain), use_cache))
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
            raise AnsibleActionFail("nodejoin_cache must be true or false, not %s." % json.dumps(values.plain(value)))

    def _run_ordinary(self, args, task_vars, wrap_async):
        # type: (dict[str, Any], dict[str, Any], bool) -> Any
        """Hands the binary to Ansible as an ordinary module, using only what Ansible documents for plugins."""
        code, stdout, stderr = map(values.plain, self._connection.exec_command(scripts.ask_for_arch(), sudoable=False))
        arch = scripts.wanted_arch(stdout)
        if arch is None:
            return values.never_a_template({"failed": True, "msg": "The host did not say what it runs on: " + (stderr or stdout), "rc": code})
        folder, name = os.path.split(binaries.binary_for(arch).path)
        self._shared_loader_obj.module_loader.add_directory(folder)
        return self._execute_module(module_name=name, module_args=args, task_vars=task_vars, wrap_async=wrap_async)

    def _deliver(self, args, use_cache):
        # type: (str, bool) -> Any
        piped = args.encode("ascii") if self._can_pipe() else None
        arguments_file = None
        if piped is None:
            arguments_file = self._remote_path("args")
            self._transfer_data(arguments_file, args)
            self._fixup_perms2([self._connection._shell.tmpdir, arguments_file], execute=False)
        script = scripts.Scripts(self._compute_environment_string(), arguments_file)

        offered = binaries.at_hand() if use_cache else {}
        reply = self._low_level_execute_command(script.run_cached(offered), in_data=piped)
        arch = scripts.wanted_arch(reply["stdout"])
        if arch is None:
            return reply
        binary = binaries.binary_for(arch)
        if use_cache and arch not in offered:
            reply = self._low_level_execute_command(script.run_cached({arch: binary}), in_data=piped)
            if scripts.wanted_arch(reply["stdout"]) is None:
                return reply

        path = self._remote_path("nodejoin")
        self._transfer_file(binary.path, path)
        self._fixup_perms2([self._connection._shell.tmpdir, path])
        return self._low_level_execute_command(script.run_uploaded(binary, path, use_cache), in_data=piped)

    def _can_pipe(self):
        # type: () -> bool
        # Mitogen's process on the host has become the user already, and Mitogen forbids the question below.
        if any(base.__module__ == "ansible_mitogen.mixins" for base in type(self).__mro__):
            return True
        # The setting is honoured because sudo's requiretty refuses a command that has its input piped in.
        return bool(self._is_pipelining_enabled("new"))

    def _remote_path(self, name):
        # type: (str) -> Any
        shell = self._connection._shell
        return shell.join_path(shell.tmpdir or self._make_tmp_path(), name)

    def _parse(self, reply):
        # type: (dict[str, Any]) -> Any
        """Treats a reply as _execute_module does, which takes out the keys that a host could steer Ansible with."""
        # Since 2.19 it wants to be told how the module writes JSON.
        data = self._parse_returned_data(reply) if values.TRUSTS_TEXT else self._parse_returned_data(reply, "legacy")
        if not isinstance(data, dict):
            # Since 2.21 it returns an object.
            data.remove_internal_keys()
            return data.as_result_dict(for_round_trip=True)
        sys.modules["ansible.vars.clean"].remove_internal_keys(data)
        return values.never_a_template(data)
