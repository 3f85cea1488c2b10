"""Plays a later Ansible, in which the private name in the variable `missing` or `reshaped` has changed.

Only the action plugin under test sees the change, since a real one would keep Ansible's own calls working.
"""

import sys

from ansible.plugins.action import ActionBase
from ansible.plugins.callback import CallbackBase


def changed(self, name):
    if name.startswith("_") and sys._getframe(1).f_code.co_filename.endswith("sample.py"):
        variables = object.__getattribute__(self, "_templar").available_variables
        if name == variables.get("missing"):
            raise AttributeError(name)
        if name == variables.get("reshaped"):
            return (lambda *args: object()) if name == "_parse_returned_data" else (lambda a, b, c, d, e: None)
    return object.__getattribute__(self, name)


ActionBase.__getattribute__ = changed


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "future"
