"""From a Plan to one loop IR, and from that to source code that can be compiled and run."""
