"""Grids and charts as display lists, with SVG and TikZ writers. Only `heatmap` imports Bokeh."""
