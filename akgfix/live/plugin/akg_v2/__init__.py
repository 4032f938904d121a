"""MindSpore's way to a compiler for any shapes. It asks for `AkgV2Driver` once for each batch."""

import os
import sys

import akgfix_plugin


class _Driver:
    def __init__(self, input_file, output_dir, **_):
        self.name, self.folder = os.path.basename(input_file)[: -len(".info")], output_dir

    def compile(self):
        akgfix_plugin.require_built(self.name, self.folder)


def __getattr__(name):
    if name != "AkgV2Driver":
        raise AttributeError(name)
    if "AKGFIX_WATCH" in os.environ:
        sys.exit("akgfix: AKG has no dynamic fusion to watch; run the script under akgfix exec")
    akgfix_plugin.wait_for_all()
    return _Driver
