"""The obligations of code that was read from source, whose lines match no statement of ours."""
