"""What AKG makes for Ascend."""
