# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ends a job: keeps its verdict, and fails the hosts that the verdict names."""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import json
import sys

from . import display, saved
from .values import Text, never_a_template, plain

if sys.version_info[0] >= 3:
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

# The variables in which the tasks that can give a verdict are registered.
JUDGES = ("nodejoin__verdict", "nodejoin__begun", "nodejoin_approval", "nodejoin_preflight")


def plan_of(task_vars):
    # type: (dict[str, Any]) -> Any
    return task_vars.get("nodejoin__survey", {}).get("plan", {})


def stamp(result, task_vars, report):
    # type: (dict[str, Any], dict[str, Any], Any) -> bool
    """Marks a verdict as this job's, since an earlier job's stays in its variable. Its report waits for the job's end."""
    if "verdict" in result:
        result.update(verdict_of=plan_of(task_vars).get("id"), verdict_report=report)
    return "verdict" in result


def defer(result, where):
    # type: (dict[str, Any], str) -> None
    """Turns the failure of a task that runs once into a reason for roles/job/tasks/stop.yml."""
    failed, unreachable = result.pop("failed", False), result.pop("unreachable", False)
    if failed or unreachable:
        reason = Text(result.get("msg") or "A task has failed.")
        result.update(stop=never_a_template("Ansible cannot reach %s: %s" % (where, reason) if unreachable else reason), task_failed=True)
        result.pop("exception", None)


def keep(task_vars):
    # type: (dict[str, Any]) -> Any
    """Prints the report, writes its file, and returns what a role leaves as nodejoin_result. Without a verdict, every host fails."""
    plan, stop = plan_of(task_vars), plain(task_vars["nodejoin__stop"])
    given = [task_vars[name] for name in JUDGES if plan and task_vars.get(name, {}).get("verdict_of") == plan["id"]]
    if given:
        display.show_report(given[0]["verdict_report"])
        # Ansible before 2.19 may have turned the text back into data.
        text, failures = plain(given[0]["verdict"]), plain(given[0]["failures"])
        report = dict(json.loads(text) if isinstance(text, Text) else text, finished=True)
    else:
        reason = stop.get("msg", "The job has ended without a verdict.")
        report, failures = dict(saved.UNFINISHED), dict.fromkeys(plan.get("hosts", task_vars["ansible_play_batch"]), reason)
    # Only a host of the job can fail the play.
    causes = list(failures.values()) + ([stop["msg"]] if stop else [])
    if given and causes and not set(failures).intersection(plan["hosts"]):
        failures.update(dict.fromkeys(plan["hosts"], causes[0]))
    report["passed"] = bool(given) and not failures
    if "report" in plan.get("files", {}):
        # This may write over the report that failed a host, which has then missed this job.
        is_whole = set(task_vars["ansible_play_hosts"]).issuperset(task_vars["ansible_play_hosts_all"])
        saved.write_report(plan["files"]["report"], dict(report, passed=report["passed"] and is_whole))
    return never_a_template(dict(report, failures=failures, job=task_vars["nodejoin__job"]))


def fail(task_vars):
    # type: (dict[str, Any]) -> dict[str, Any]
    """Fails this host if the verdict does. `reported` tells the playbooks' output that the cause has been printed."""
    # Without a plan, nobody knows which hosts are the job's.
    unplanned = None if plan_of(task_vars) else task_vars["nodejoin__stop"].get("msg", "The job has not begun.")
    cause = task_vars["nodejoin__outcome"]["failures"].get(task_vars["inventory_hostname"], unplanned)
    if cause is None:
        return {}
    cause = Text(cause)
    outcome = "unreachable" if cause.startswith("host.unreachable:") else "failed"
    return {outcome: True, "msg": never_a_template(cause), "reported": task_vars["nodejoin__outcome"]["finished"]}
