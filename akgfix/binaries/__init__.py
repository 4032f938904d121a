"""From a kernel to a proved and tested binary, as MindSpore calls it. It knows of no cache."""
