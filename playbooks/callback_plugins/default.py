# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ansible's default output, less the lines of nodejoin's own tasks, so that a playbook prints its report and little else.

Ansible finds this beside the playbooks, and takes it for the default callback. With -v, for any other task, and with any
other callback, ansible.builtin.default among them, the output is Ansible's own.
"""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import functools
import importlib.machinery
import importlib.util
import os
from typing import Any, Callable

from ansible import constants
from ansible.plugins import callback

# Ansible has given this module the name of its own.
spec: Any = importlib.machinery.PathFinder.find_spec("default", callback.__path__)
default: Any = importlib.util.module_from_spec(spec)
spec.loader.exec_module(default)

DOCUMENTATION = default.DOCUMENTATION
ROLES = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__)))), "roles", "")
# What has stopped a job. Every host fails with it.
said: "set[str]" = set()


def field(result: Any, name: str) -> Any:
    """These are public only since 2.19."""
    return getattr(result, name if hasattr(result, name) else "_" + name)


@functools.lru_cache(maxsize=None)
def is_ours(path: str) -> bool:
    return os.path.realpath(path).startswith(ROLES)


def unless_ours(name: str, task_of: Callable[[Any], Any], instead: Callable[[Any, Any], None] = lambda _self, _subject: None) -> Any:
    def method(self: Any, subject: Any, *args: Any, **kwargs: Any) -> None:
        if self._display.verbosity == 0 and is_ours(task_of(subject).get_path()):
            instead(self, subject)
        else:
            getattr(default.CallbackModule, name)(self, subject, *args, **kwargs)

    return method


def show_warnings(self: Any, result: Any) -> None:
    self._handle_warnings(field(result, "result"))


def show_failure(self: Any, result: Any) -> None:
    show_warnings(self, result)
    data = field(result, "result")
    message = str(data.get("msg"))
    if not data.get("reported") and message not in said:
        said.add(message)
        self._display.display("ERROR: " + message, color=constants.COLOR_ERROR)


def task_of_result(result: Any) -> Any:
    return field(result, "task")


class CallbackModule(default.CallbackModule):
    v2_playbook_on_task_start = unless_ours("v2_playbook_on_task_start", lambda task: task)
    v2_playbook_on_include = unless_ours("v2_playbook_on_include", lambda included: included._task)
    v2_runner_on_ok = unless_ours("v2_runner_on_ok", task_of_result, show_warnings)
    v2_runner_on_skipped = unless_ours("v2_runner_on_skipped", task_of_result, show_warnings)
    v2_runner_on_failed = unless_ours("v2_runner_on_failed", task_of_result, show_failure)
    v2_runner_on_unreachable = unless_ours("v2_runner_on_unreachable", task_of_result, show_failure)
    v2_runner_item_on_ok = unless_ours("v2_runner_item_on_ok", task_of_result, show_warnings)
    v2_runner_item_on_skipped = unless_ours("v2_runner_item_on_skipped", task_of_result, show_warnings)
    v2_runner_item_on_failed = unless_ours("v2_runner_item_on_failed", task_of_result, show_failure)
