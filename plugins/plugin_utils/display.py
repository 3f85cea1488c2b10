# Copyright: the nodejoin maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints a module's progress and its report in Ansible's own output."""

from __future__ import absolute_import, division, print_function

__metaclass__ = type

import sys
import unicodedata

from ansible import constants
from ansible.utils.color import stringc
from ansible.utils.display import Display

from .values import Mapping, Text, plain

if sys.version_info[0] >= 3:
    from typing import Any  # noqa: F401  # pylint: disable=unused-import

COLORS = {"ok": "COLOR_OK", "changed": "COLOR_CHANGED", "warning": "COLOR_WARN", "error": "COLOR_ERROR"}
# Any other stdout callback may be read by a program, so our text goes to standard error.
CALLBACKS_FOR_PEOPLE = frozenset("actionable awx_display counter_enabled debug default full_skip minimal skippy timestamp unixy yaml".split())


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
    # ansible-runner wraps the method to write marks around its text, which Ansible takes for a worker's stray output.
    write = Display.display  # type: Any
    if "awx_display" in write.__code__.co_filename:
        write = getattr(write, "__wrapped__", write)
    write(Display(), "\n".join(colored) + "\n", stderr=not for_people, screen_only=True)
    if constants.DEFAULT_LOG_PATH:
        Display().display("\n".join(text for _tone, text in lines), log_only=True)


def show_report(report):
    # type: (Any) -> None
    """Prints the lines that a module has returned for people, if it has."""
    if report and isinstance(report, list):
        show([(Text(line.get("tone")), line.get("text", "")) for line in report if isinstance(line, Mapping)])
