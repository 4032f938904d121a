"""Propose and judge AKG's tuning settings."""
