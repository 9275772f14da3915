"""A page in a notebook's outputs, through anywidget."""
