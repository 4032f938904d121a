"""What any program needs: errors, limits, child processes and atomic files."""
