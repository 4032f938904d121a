"""Be MindSpore's compiler while a command runs."""
