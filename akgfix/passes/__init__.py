"""Passes from mapped schedule to mapped schedule. They decide all that a printer must not."""
