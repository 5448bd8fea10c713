"""Where the boxes and lines of a graph go."""
