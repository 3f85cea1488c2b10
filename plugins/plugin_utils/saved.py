# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes a run's report and snapshot on the controller."""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import json
import os
import sys
import tempfile
import time

from ansible.errors import AnsibleActionFail

if sys.version_info[0] >= 3:
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

UNFINISHED = {"passed": False, "finished": False, "cluster": None, "hosts": [], "left_out": [], "findings": []}  # type: dict[str, Any]


def write(path, text):
    # type: (str, str) -> None
    """Replaces a file in one step, with one that only its owner can read."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise AnsibleActionFail("Cannot write %s: it is not a regular file." % path)
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(prefix=".nodejoin-", dir=os.path.dirname(path))
        with os.fdopen(descriptor, "wb") as file:
            file.write((text + "\n").encode("utf-8"))
        os.rename(draft, path)
    except (IOError, OSError) as error:
        if draft:
            os.remove(draft)
        raise AnsibleActionFail("Cannot write %s: %s." % (path, error.strerror))


def write_report(path, report):
    # type: (str, dict[str, Any]) -> None
    stamped = dict(report, time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    write(path, json.dumps(stamped, indent=4, sort_keys=True, separators=(",", ": ")))


def begin(files):
    # type: (dict[str, str]) -> None
    """Takes an earlier run's pass away, so that none is left however this run ends."""
    if "report" in files:
        write_report(files["report"], UNFINISHED)


def finish(files, result):
    # type: (dict[str, str], dict[str, Any]) -> None
    """Writes the snapshot if a module's result has one, and takes it out of the result."""
    if "snapshot" in files and "snapshot" in result:
        write(files["snapshot"], result.pop("snapshot"))
