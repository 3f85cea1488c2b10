# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gathers what a job's tasks have registered, for a task that runs once. modules/fleet.go reads it."""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import json
import sys

from .values import plain
from .verdict import plan_of

if sys.version_info[0] >= 3:
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

# A task may set the first five. `rounds` and `steps` name registered variables, and of a step only a failure is carried.
VARIABLES = ["nodejoin__" + name for name in ("rounds", "steps", "reported", "found", "failure", "api_host")]
LOOKS = ["nodejoin__first", "nodejoin__second", "nodejoin__third"]


def has_failed(result):
    # type: (Any) -> bool
    return bool(result.get("task_failed")) or "unreachable" in result or "lost" in result


def hosts(given, task_vars):
    # type: (dict[str, Any], dict[str, Any]) -> str
    """Lists what each host has returned in the rounds, and in its wave of a rollout."""
    rounds, steps = given.get("nodejoin__rounds", LOOKS), given.get("nodejoin__steps", [])
    listed = []
    for name in given.get("nodejoin__reported", plan_of(task_vars)["hosts"]):
        # Ansible takes milliseconds to put a host's variables together.
        host = task_vars["hostvars"][name] if rounds or "nodejoin__reported" in given else {}
        results = [host[step] for step in steps if has_failed(host.get(step, {}))] + [host.get(look, {}) for look in rounds]
        listed.append({"name": name, "results": results, "wave": host.get("nodejoin__install", {})})
    return json.dumps(plain(listed))


def run(given, task_vars):
    # type: (dict[str, Any], dict[str, Any]) -> str
    """Holds all else that the task must know of the run."""
    plan = plan_of(task_vars)
    known = {
        "active": task_vars["ansible_play_batch"],
        "api_host": given["nodejoin__api_host"],
        "asked": task_vars["nodejoin__asked"].get("results", []),
        "failure": given.get("nodejoin__failure", ""),
        "found": given.get("nodejoin__found", []),
        "holder": dict(plan["holder"], playbook=task_vars["nodejoin__job"]),
        "rollout": task_vars["nodejoin__rollout"].get("state", ""),
        "sources": task_vars.get("ansible_inventory_sources") or [],
    }
    known.update((key, plan[key]) for key in ("api_hosts", "dropin", "left_out", "masters", "settings"))
    return json.dumps(plain(known))
