# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the whole inventory on the controller, before any host is touched.

Ansible must know which hosts to play before a binary can run anywhere, so this much is not left to internal/inventory.
"""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import json
import os
import re
import sys
import uuid

from ansible.errors import AnsibleActionFail

from . import binaries, declared, holder, kubespray, mistyped, saved
from .values import Text, never_a_template, values_of

if sys.version_info[0] >= 3:
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

CONTROLLER = "nodejoin-controller"
DEFAULT_SOURCE = "/etc/ansible/hosts"
# Of a host that has no role, only the names and the address matter.
NAMES_ONLY = ("inventory_hostname", "ansible_host")
FILES = {"report": "nodejoin_report_file", "snapshot": "nodejoin_snapshot_file"}


def usual_spelling(group):
    # type: (str) -> str
    return re.sub("^k8s_", "", group.lower().replace("-", "_"))


def roles_of(given, group_names):
    # type: (Any, list[str]) -> set[str] | None
    """Returns None for a host of which nothing says what it is."""
    if given != "":
        words = re.findall(r"[\w-]{2,}", json.dumps(given).lower())
        # A host with a role that does not exist is played, so that its own task names the mistake.
        return set(word if word in declared.GROUPS else "node" for word in words)
    own = set(map(usual_spelling, group_names))
    return set(role for role, groups in declared.GROUPS.items() if own.intersection(groups)) or None


def check_sources(task_vars):
    # type: (dict[str, Any]) -> None
    """Ansible only warns of an inventory that it cannot read, and then plays the controller itself."""
    sources = [Text(source) for source in task_vars.get("ansible_inventory_sources") or [] if source != DEFAULT_SOURCE]
    missing = [source for source in sources if "," not in source and not os.path.exists(source)]
    if missing:
        raise AnsibleActionFail("There is no inventory at %s." % missing[0])
    if sources and not task_vars["groups"]["all"]:
        raise AnsibleActionFail("The inventory %s has no host, or cannot be read." % ", ".join(sources))


def on_controller(path):
    # type: (Any) -> Any
    return os.path.realpath(os.path.expanduser(Text(path).strip()))


class Survey:
    """The hosts of the inventory, sorted into those that a job plays and those that it leaves out."""

    def __init__(self, own, chosen, task_vars):
        # type: (dict[str, Any], list[str] | None, dict[str, Any]) -> None
        self.job, self.chosen, self.task_vars = declared.JOBS[task_vars["nodejoin__job"]], chosen, task_vars  # type: Any, Any, Any
        # add_host puts a host into ansible_play_hosts, whatever --limit says.
        self.limited = list(task_vars["ansible_play_batch"])
        self.names = list(task_vars["groups"]["all"])
        self.names += sorted(set(self.limited).difference(self.names))
        self.variables = dict((name, task_vars["hostvars"][name]) for name in self.names)
        if "nodejoin__in_a_role" in task_vars:
            # A `when` or a `rescue` leads only some of a play's hosts into a role.
            self.limited = [name for name in self.limited if "skipped" not in self.variables[name].get("nodejoin__entered", ["skipped"])]
        # Only the task's own host shows the variables of the play and of the role.
        of_host = values_of(self.variables[task_vars["inventory_hostname"]], own)
        self.of_play = dict((name, value) for name, value in own.items() if name not in of_host or of_host[name] != value)
        self.roles, self.unsorted = self.sort()
        self.masters = [name for name in self.in_order_of_groups("master") if "master" in self.roles[name]]
        self.played = self.choose()

    def sort(self):
        # type: () -> tuple[dict[str, set[str]], set[str]]
        """Returns each host's roles, and the hosts of which nothing says what they are."""
        given = dict((name, values_of(self.variables[name], ["nodejoin_roles"]).get("nodejoin_roles", "")) for name in self.names)
        if "nodejoin_roles" in self.of_play:
            if "{{" in repr(self.task_vars["nodejoin_roles"]):
                raise AnsibleActionFail("A play can give nodejoin_roles only a plain value. If it differs between hosts, set it in the inventory.")
            given.update(dict.fromkeys(self.limited, self.of_play["nodejoin_roles"]))
        roles = dict((name, roles_of(given[name], self.variables[name]["group_names"])) for name in self.names)
        in_use = set(usual_spelling(group) for group, members in self.task_vars["groups"].items() if members)
        assumed = set() if in_use.intersection(declared.GROUPS["master"] + declared.GROUPS["node"]) else set(["node"])
        unsorted = set(name for name, own in roles.items() if own is None and not assumed)
        return dict((name, assumed if own is None else own) for name, own in roles.items()), unsorted

    def in_order_of_groups(self, *roles):
        # type: (str) -> list[str]
        """Lists every host, those of the roles' groups first, each group in its own order."""
        rank = dict((group, i) for i, group in enumerate(group for role in roles for group in declared.GROUPS[role]))
        groups = self.task_vars["groups"]
        known = sorted((rank.get(usual_spelling(group), -1), group) for group in groups)
        position = {}  # type: dict[str, int]
        for name in [name for i, group in known if i >= 0 for name in groups[group]] + self.names:
            position.setdefault(name, len(position))
        return sorted(self.names, key=lambda name: position[name])

    def choose(self):
        # type: () -> list[str]
        wanted, limited = set(self.job["plays"]), set(self.limited)
        if self.chosen is not None:
            return [name for name in self.chosen if name in limited]
        # Where no host is known to be a master, any node may be one.
        if wanted == set(["master"]) and not self.masters:
            wanted = set(["node"])
        return [name for name in self.in_order_of_groups("master", "node") if name in limited and self.roles[name] & wanted]

    def check(self):
        # type: () -> None
        """A play without hosts would pass."""
        if not self.played and self.chosen is not None:
            raise AnsibleActionFail("nodejoin_hosts names no host of this run.")
        if not self.played:
            raise AnsibleActionFail(
                "This job works on hosts with the role %s, and none of these has it: %s. Put them in a group such as masters or nodes, "
                "or set nodejoin_roles." % (" or ".join(self.job["plays"]), ", ".join(self.limited[:10]))
            )

    def left_out(self):
        # type: () -> list[dict[str, Any]]
        played, limited = set(self.played), set(self.limited)
        return [
            {
                "name": name,
                "roles": sorted(self.roles[name]),
                "unsorted": name in self.unsorted and self.chosen is None,
                "in_play": name in limited,
                "variables": values_of(self.variables[name], declared.VARIABLES if self.roles[name] else NAMES_ONLY),
            }
            for name in self.names
            if name not in played
        ]

    def mistyped(self):
        # type: () -> list[str]
        hosts = [self.variables[name] for name in self.names if self.roles[name]] + [self.variables[name] for name in self.chosen or []]
        others = self.variables[self.task_vars["inventory_hostname"]]
        return mistyped.sentences(hosts + [dict((name, self.task_vars[name]) for name in mistyped.unknown(self.task_vars) if name not in others)])

    def settings(self):
        # type: () -> dict[str, Any]
        """Gives each cluster-wide variable the value of the first host that has it. The binary refuses two values."""
        found = dict((name, value) for name, value in self.of_play.items() if name in declared.SETTINGS and value not in (None, ""))
        for host in (self.played or self.limited[:1]) + [name for name in self.names if self.roles[name]]:
            for name, value in values_of(self.variables[host], [name for name in declared.SETTINGS if name not in found]).items():
                if value != "":
                    found[name] = value
        return found

    def api_hosts(self, settings):
        # type: (dict[str, Any]) -> list[str]
        """Lists the hosts that may talk to the API, in order of preference."""
        if "nodejoin_api_host" in settings:
            return [Text(settings["nodejoin_api_host"]).strip()]
        if "openshift_kubeconfig_path" in settings:
            return [CONTROLLER]
        if self.masters:
            played = set(self.played)
            leaving = re.findall(r"[^\s,'\"\[\]]+", json.dumps(settings.get("nodejoin_retire", "")))
            return sorted(self.masters, key=lambda name: (name in leaving, name not in played))
        if self.job["needs_api"] or "nodejoin_kubeconfig" in settings:
            return ["localhost" if "localhost" in self.played else CONTROLLER]
        return []


def plan(survey, check_mode, is_dropin, in_batches):
    # type: (Survey, bool, bool, bool) -> dict[str, Any]
    """Returns the result that the jobs keep as nodejoin__survey. While it has hosts to put in groups, it has no plan."""
    settings, groups = survey.settings(), survey.task_vars["groups"]
    files = dict((key, on_controller(settings[name])) for key, name in FILES.items() if name in settings)
    saved.begin(files)
    if files and in_batches:
        raise AnsibleActionFail(
            "Each batch of this play would write over the last one's %s. Leave that out and read nodejoin_result, or leave out `serial`."
            % " and ".join(FILES[key] for key in sorted(files))
        )
    ungrouped = kubespray.ungrouped(groups)
    if ungrouped:
        return {"ungrouped": never_a_template(ungrouped), "behind_bastion": []}
    check_sources(survey.task_vars)
    warnings = survey.mistyped()
    if warnings and survey.job["changes"]:
        raise AnsibleActionFail(" ".join(warnings + ["Nothing was changed."]))
    survey.check()
    api_hosts = survey.api_hosts(settings)
    if "openshift_kubeconfig_path" in settings:
        settings["openshift_kubeconfig_path"] = on_controller(settings["openshift_kubeconfig_path"])
    asked = api_hosts + [name for name in survey.masters if name not in api_hosts]
    found = {
        "id": uuid.uuid4().hex,
        "hosts": survey.played,
        "masters": survey.masters,
        "api_hosts": api_hosts,
        "asked": asked,
        "settings": settings,
        "files": files,
        "check_mode": check_mode,
        "dropin": binaries.PLUGINS if is_dropin else "",
        "holder": holder.this_run(),
        "left_out": json.dumps(survey.left_out(), sort_keys=True, separators=(",", ":")),
    }
    routes = kubespray.routes(survey.variables, set(survey.played + asked), groups)
    return {"plan": never_a_template(found), "ungrouped": [], "behind_bastion": never_a_template(routes), "warnings": warnings}
