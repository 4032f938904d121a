"""What any program needs: errors, limits, signals, child processes and atomic files."""
