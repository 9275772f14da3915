"""Figures as files: SVG, PNG, PDF, LaTeX and GIF. No browser is needed, and an export never imports this."""

SUFFIXES = (".svg", ".png", ".pdf", ".tex", ".gif")
