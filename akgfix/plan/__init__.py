"""Every choice beyond the per-filter decisions, as data with its reason. No loop is built here."""
