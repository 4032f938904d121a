"""MindSpore's way to a compiler, where dynamic fusion is turned off."""
