"""MindSpore asks for `compilewithjson` once for each batch."""

import json
import os

import akgfix_plugin


def _compile(text, _attrs):
    folder = os.path.join(os.environ["MS_COMPILER_CACHE_PATH"], "akg_kernel_meta")
    return akgfix_plugin.require_built(json.loads(text)["op"], folder)


def __getattr__(name):
    if name != "compilewithjson":
        raise AttributeError(name)
    akgfix_plugin.wait_for_all()
    return _compile
